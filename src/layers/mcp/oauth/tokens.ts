import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { type HttpEndpoint, McpError } from "../../../services/McpConnector.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeError } from "../../shared/text/describeError.js"
import { isLoopback } from "../../shared/network/loopback.js"
import { type Fetch, networkError, scopedFetch } from "../connector/network.js"
import {
  discoverAuthorizationServerMetadata,
  OAuthError,
  refreshAuthorization,
  ServerError,
  TemporarilyUnavailableError
} from "../connector/sdk.js"
import { redactorFor } from "../secrets.js"
import type { Grant } from "./LoginStore.js"

const requestTimeoutMs = 15_000

export const scopesIn = (scope: string | undefined): Array<string> => scope?.split(" ").filter(Boolean) ?? []

/** Codes and tokens cross a network only under TLS. */
export const requireTls = (url: URL): void => {
  if (url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url))) return
  throw new McpError({ reason: "invalid", message: `OAuth needs an https address, not ${url.protocol}//${url.host}.` })
}

/** For an authorization server, which is sent none of the MCP server's own headers. */
export const oauthFetch: Effect.Effect<Fetch, McpError, Scope.Scope> = Effect.map(
  scopedFetch,
  (fetch) => async (url, init) => {
    requireTls(new URL(url))
    return fetch(url, { ...init, signal: AbortSignal.timeout(requestTimeoutMs) })
  }
)

export const describeOAuthError = (error: unknown): string => {
  if (error instanceof TypeError && error.cause !== undefined) return networkError(error).message
  return oneLine(error instanceof OAuthError ? `${error.errorCode}: ${error.message}` : describeError(error), 1_000)
}

const isFinal = (error: unknown): boolean =>
  error instanceof OAuthError && !(error instanceof ServerError || error instanceof TemporarilyUnavailableError)

/** New tokens, or nothing if only a new login can help. A passing fault is an error, and costs no login. */
export const refreshGrant = (grant: Grant, endpoint: HttpEndpoint): Effect.Effect<Grant | undefined, McpError> =>
  Effect.gen(function* () {
    const { issuer, resource, clientId, clientAuthMethod, refreshToken, clientSecret } = grant
    if (refreshToken === undefined) return undefined
    const fetchFn = yield* oauthFetch
    const secret = clientSecret === undefined ? endpoint.oauth?.clientSecret : Redacted.value(clientSecret)
    const secrets = { "[token]": refreshToken, ...(clientSecret && { "[client secret]": clientSecret }) }
    const redact = redactorFor({ name: issuer, endpoint, secrets })

    const refresh = async (): Promise<Grant> => {
      const metadata = await discoverAuthorizationServerMetadata(issuer, { fetchFn })
      const tokens = await refreshAuthorization(issuer, {
        ...(metadata && { metadata }),
        ...(resource !== undefined && { resource }),
        clientInformation: {
          client_id: clientId,
          ...(secret !== undefined && { client_secret: secret }),
          ...(clientAuthMethod !== undefined && { token_endpoint_auth_method: clientAuthMethod })
        },
        refreshToken: Redacted.value(refreshToken),
        fetchFn
      })
      return {
        ...grant,
        accessToken: Redacted.make(tokens.access_token),
        refreshToken: tokens.refresh_token === undefined ? refreshToken : Redacted.make(tokens.refresh_token)
      }
    }
    return yield* Effect.catchAll(Effect.tryPromise(refresh), ({ error }) => {
      const message = `Its login could not be refreshed. ${redact(describeOAuthError(error))}`
      return isFinal(error) ? Effect.succeed(undefined) : new McpError({ reason: "unavailable", message })
    })
  }).pipe(Effect.scoped)
