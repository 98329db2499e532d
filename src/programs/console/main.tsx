// The page's entry point, from which scripts/buildConsole.mjs bundles the console.
import { flushSync } from "react-dom"
import { createRoot } from "react-dom/client"
import { App } from "./App.js"
import "./styles/base.css"
import "./styles/layout.css"
import "./styles/session.css"
import "./styles/cards.css"
import "./styles/changes.css"

const root = document.getElementById("root")
// At once, so that a link's token is taken before anything else can change the address.
if (root) flushSync(() => createRoot(root).render(<App />))
