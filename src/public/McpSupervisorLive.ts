export { supervisorLayer as layer } from "../layers/mcp/McpLayers.js"
