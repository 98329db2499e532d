export { layer, type Options } from "../layers/gateway/Inbox.js"
