// The one module that names the SDK. Only `McpConnectorLive` leads here, and the host imports that on first use.
export {
  auth,
  discoverAuthorizationServerMetadata,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  refreshAuthorization
} from "@modelcontextprotocol/sdk/client/auth.js"
export { Client } from "@modelcontextprotocol/sdk/client/index.js"
export { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
export { OAuthError, ServerError, TemporarilyUnavailableError } from "@modelcontextprotocol/sdk/server/auth/errors.js"
export type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js"
export {
  ElicitRequestSchema,
  type JSONRPCMessage,
  JSONRPCMessageSchema,
  McpError as RpcError,
  ResultSchema
} from "@modelcontextprotocol/sdk/types.js"
