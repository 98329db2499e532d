import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import type { ElicitationAnswer } from "./ExtensionPoints.js"
import type { JsonObject } from "./Message.js"

export class McpError extends Data.TaggedError("McpError")<{
  /**
   * - `unavailable`: there is no connection, so nothing was sent.
   * - `expired`: the server no longer knows this HTTP session, and refused the request.
   * - `unauthorized`: the server wants a login.
   * - `lost`, `timeout`: the request may have arrived, and may have been carried out.
   * - `refused`: the server answered with an error.
   * - `invalid`: its answer cannot be used, or is over a limit.
   */
  readonly reason: "unavailable" | "expired" | "unauthorized" | "lost" | "timeout" | "refused" | "invalid"
  readonly message: string
}> {}

export interface StdioEndpoint {
  readonly transport: "stdio"
  readonly command: string
  readonly args: ReadonlyArray<string>
  readonly env: Readonly<Record<string, string>>
  readonly cwd: string
}

export interface HttpEndpoint {
  readonly transport: "streamable-http"
  readonly url: string
  readonly headers: Readonly<Record<string, string>>
  /** For an authorization server that does not register clients by itself. */
  readonly oauth?: OAuthClient | undefined
}

export interface OAuthClient {
  readonly clientId?: string | undefined
  readonly clientSecret?: string | undefined
  /** The HTTPS address of a client metadata document, used as the client id where the server allows it. */
  readonly clientMetadataUrl?: string | undefined
  /** The loopback port of the redirect address. By default a free one. */
  readonly callbackPort?: number | undefined
  readonly scopes?: ReadonlyArray<string> | undefined
  /** With `client_credentials` nobody logs in: the client gets its own tokens, by its secret or its key. */
  readonly grantType?: "authorization_code" | "client_credentials" | undefined
  /** For client credentials, in place of a secret: a PKCS #8 key in PEM, which signs a JWT. */
  readonly privateKey?: string | undefined
  /** For `privateKey`. By default `RS256`. */
  readonly signingAlgorithm?: string | undefined
  /** The only authorization server that this client may use. */
  readonly issuer?: string | undefined
  /** Log in although the authorization server's metadata does not list PKCE. */
  readonly allowMissingPkce?: boolean | undefined
  /** Use an authorization server whose metadata names another issuer than the address that it came from. */
  readonly allowIssuerMismatch?: boolean | undefined
}

export type McpEndpoint = StdioEndpoint | HttpEndpoint

export interface McpTarget<Endpoint extends McpEndpoint = McpEndpoint> {
  readonly name: string
  readonly endpoint: Endpoint
  /** Values that no error may show, each under the label to show in its place. */
  readonly secrets?: Readonly<Record<string, Redacted.Redacted>> | undefined
}

export interface Elicitation {
  readonly message: string
  readonly requestedSchema: JsonObject
}

export type Elicit = (request: Elicitation) => Effect.Effect<ElicitationAnswer>

export interface ConnectOptions extends McpTarget {
  /** Called for each notification but progress, from the handshake on. */
  readonly onNotification: (method: string) => void
  /** Called with what the server writes besides messages: its stderr, and stray lines on its stdout. */
  readonly onOutput: (text: string) => void
  /** How long an HTTP server may leave the probe for its era unanswered, before the older handshake is tried too. */
  readonly probeHeadStart?: Duration.DurationInput | undefined
  /** Gets the forms that cannot be tied to a request. */
  readonly onElicitation: (request: Elicitation) => Effect.Effect<ElicitationAnswer>
}

export interface McpConnection {
  readonly capabilities: JsonObject
  readonly instructions: string | undefined
  /** The revision of the protocol that was agreed, such as `2026-07-28`. */
  readonly revision?: string | undefined
  /**
   * Sends once and has no time limit. Interrupting it tells the server to cancel. The result is not checked.
   * `onElicitation` gets the forms that are known to be this request's. `ping` works in every revision.
   */
  readonly request: (
    method: string,
    params: JsonObject,
    onProgress?: () => void,
    onElicitation?: Elicit
  ) => Effect.Effect<JsonObject, McpError>
  /** Why a tool with this input schema cannot be called over this connection, if it cannot. */
  readonly faultOfTool?: ((inputSchema: JsonObject) => string | undefined) | undefined
  /** Whether a subscription to changes of the server's lists is open now. */
  readonly announcesChanges?: (() => boolean) | undefined
  /** Waits until the connection is known to be gone, and gives the reason. */
  readonly lost: Effect.Effect<McpError>
}

export interface McpConnectorService {
  /** Connects and shakes hands, with no time limit. Closing the scope leaves no process or socket. */
  readonly connect: (options: ConnectOptions) => Effect.Effect<McpConnection, McpError, Scope.Scope>
  /** OAuth's authorization-code flow. `visit` must get a person to open the address in a browser on this machine. */
  readonly login: (
    target: McpTarget<HttpEndpoint>,
    visit: (url: string) => Effect.Effect<void>
  ) => Effect.Effect<void, McpError>
  /** Forgets the server's tokens. False if there were none. */
  readonly logout: (target: McpTarget<HttpEndpoint>) => Effect.Effect<boolean, McpError>
}

/** One connection at a time to an MCP server. Deadlines, retries and lists are `McpSupervisor`'s. */
export class McpConnector extends Context.Tag("bridle/host/McpConnector")<McpConnector, McpConnectorService>() {}
