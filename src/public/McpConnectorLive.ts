export { connectorLayer as layer } from "../layers/mcp/McpLayers.js"
