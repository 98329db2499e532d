import { createRoot } from "react-dom/client"
import { App } from "./App.js"
import "./styles/base.css"
import "./styles/layout.css"
import "./styles/session.css"
import "./styles/cards.css"
import "./styles/changes.css"

const root = document.getElementById("root")
if (root) createRoot(root).render(<App />)
