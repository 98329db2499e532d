export { layerLogging } from "../layers/webhooks/log.js"
export { type EmbeddedOptions as Options, layer } from "../layers/webhooks/WebhooksLive.js"
