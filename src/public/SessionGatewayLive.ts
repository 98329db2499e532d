export { layer, type Options, type Requirements } from "../layers/gateway/LocalGateway.js"
