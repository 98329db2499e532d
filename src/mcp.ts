export type { Selection as ConfigFiles } from "./layers/mcp/config/sources.js"
export type { HostingNeeds as Needs } from "./layers/mcp/hosting/hostServers.js"
export { server, type ServerConfig } from "./layers/mcp/McpClient.js"
export { configFiles } from "./layers/mcp/McpConfig.js"
export { toolNameOf } from "./layers/shared/text/mcpToolName.js"
export * as McpConnectorLive from "./public/McpConnectorLive.js"
export * as McpSupervisorLive from "./public/McpSupervisorLive.js"
export {
  type ConnectOptions,
  type Elicit,
  type Elicitation,
  type HttpEndpoint,
  type McpConnection,
  McpConnector,
  type McpConnectorService,
  type McpEndpoint,
  McpError,
  type McpTarget,
  type OAuthClient,
  type StdioEndpoint
} from "./services/McpConnector.js"
export {
  type McpCaller,
  type McpCatalog,
  type McpListing,
  type McpOwner,
  type McpPolicy,
  type McpPrompt,
  type McpServer,
  type McpState,
  type McpStatus,
  McpSupervisor,
  type McpSupervisorService,
  type McpTool,
  type McpToolResult,
  type SuperviseOptions,
  type ToolSearch
} from "./services/McpSupervisor.js"
