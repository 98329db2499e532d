// The one module that names the SDK. Only `McpConnectorLive` leads here, and the host imports that on first use.
export {
  auth,
  Client,
  createPrivateKeyJwtAuth,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  IssuerMismatchError,
  type JSONRPCMessage,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  OAuthError,
  parseJSONRPCMessage,
  ProtocolError,
  refreshAuthorization,
  type StandardSchemaV1,
  StreamableHTTPClientTransport,
  type Transport,
  validateAuthorizationResponseIssuer
} from "@modelcontextprotocol/client"

/** The SDK insists on a time limit. This is the largest: a timer treats anything above it as one millisecond. */
export const noTimeout = 2 ** 31 - 1
