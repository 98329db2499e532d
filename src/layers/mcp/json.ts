export { asObject } from "../shared/json.js"
