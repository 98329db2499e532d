import { createRoot } from "react-dom/client"
import { App } from "./App.js"
import { keepTokens } from "./state/browser.js"
import "./styles/base.css"
import "./styles/layout.css"
import "./styles/session.css"
import "./styles/cards.css"

keepTokens()
const root = document.getElementById("root")
if (root) createRoot(root).render(<App />)
