import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { type HttpEndpoint, McpError, type OAuthClient } from "../../../services/McpConnector.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeError } from "../../shared/text/describeError.js"
import { isLoopback } from "../../shared/network/loopback.js"
import { type Fetch, networkError, scopedFetch } from "../connector/network.js"
import {
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  IssuerMismatchError,
  OAuthError,
  refreshAuthorization
} from "../connector/sdk.js"
import { redactorFor } from "../secrets.js"
import { type Grant, issuerKey } from "./LoginStore.js"

/** What a 401 or 403 says about how to log in. */
export interface Challenge {
  readonly resourceMetadataUrl?: URL | undefined
  readonly scope?: string | undefined
}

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
  if (error instanceof IssuerMismatchError && error.kind === "metadata") {
    return `${oneLine(error.message, 1_000)}. If you trust that server all the same, set oauth.allowIssuerMismatch.`
  }
  return oneLine(error instanceof OAuthError ? `${error.code}: ${error.message}` : describeError(error), 1_000)
}

const finalErrors = /^(invalid_|unauthorized_|unsupported_|insufficient_|access_denied$)/

/** Whether asking again cannot help. */
const isFinal = (error: unknown): boolean => error instanceof OAuthError && finalErrors.test(error.code)

/** Throws unless the MCP server names the configured `issuer`, so that it cannot send the client just anywhere. */
export const requireIssuer = ({ issuer }: OAuthClient, found: string): void => {
  if (issuer === undefined || issuerKey(issuer) === issuerKey(found)) return
  throw new McpError({
    reason: "invalid",
    message: `It uses the authorization server ${found}, and oauth.issuer is ${issuer}.`
  })
}

/** The authorization servers that an MCP server names now, by `issuerKey`. None if it does not say. */
export const issuersOf = (url: string, { resourceMetadataUrl }: Challenge): Effect.Effect<Array<string>> =>
  oauthFetch.pipe(
    Effect.tryMapPromise({
      try: (fetch) =>
        discoverOAuthProtectedResourceMetadata(url, resourceMetadataUrl && { resourceMetadataUrl }, fetch),
      catch: (error) => error
    }),
    Effect.match({
      onFailure: () => [],
      onSuccess: (metadata) => (metadata.authorization_servers ?? []).map(issuerKey)
    }),
    Effect.scoped
  )

/** New tokens, or nothing if only a new login can help. A temporary fault is an error, and keeps the login. */
export const refreshGrant = (grant: Grant, endpoint: HttpEndpoint): Effect.Effect<Grant | undefined, McpError> =>
  Effect.gen(function* () {
    const { issuer, resource, clientId, clientAuthMethod, refreshToken, clientSecret } = grant
    if (refreshToken === undefined) return undefined
    const fetchFn = yield* oauthFetch
    const secret = clientSecret === undefined ? endpoint.oauth?.clientSecret : Redacted.value(clientSecret)
    const secrets = { "[token]": refreshToken, ...(clientSecret && { "[client secret]": clientSecret }) }
    const redact = redactorFor({ name: issuer, endpoint, secrets })

    const refresh = async (): Promise<Grant> => {
      // The issuer was accepted at login. A stored login may predate the SDK's issuer check, so that check is skipped.
      const metadata = await discoverAuthorizationServerMetadata(issuer, { fetchFn, skipIssuerValidation: true })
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
