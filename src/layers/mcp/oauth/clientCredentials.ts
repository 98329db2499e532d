import * as Effect from "effect/Effect"
import { type HttpEndpoint, McpError, type OAuthClient } from "../../../services/McpConnector.js"
import { auth, createPrivateKeyJwtAuth, type OAuthClientProvider } from "../connector/sdk.js"
import { describeOAuthError, oauthFetch, requireIssuer, scopesIn } from "./tokens.js"
import type { Rejection, TokenSource } from "./TokenSource.js"

export const usesClientCredentials = ({ oauth }: HttpEndpoint): boolean => oauth?.grantType === "client_credentials"

const providerFor = (client: OAuthClient, onToken: (token: string) => void): OAuthClientProvider => {
  const { clientId = "", clientSecret, privateKey, signingAlgorithm: alg = "RS256" } = client
  return {
    sdkLogger: {},
    // With no address to return to, the SDK asks for a token straight away.
    redirectUrl: undefined,
    clientMetadata: { redirect_uris: [], grant_types: ["client_credentials"] },
    clientInformation: () => ({ client_id: clientId, client_secret: clientSecret }),
    ...(privateKey !== undefined && {
      addClientAuthentication: createPrivateKeyJwtAuth({ issuer: clientId, subject: clientId, privateKey, alg })
    }),
    saveDiscoveryState: ({ authorizationServerUrl }) => requireIssuer(client, authorizationServerUrl),
    prepareTokenRequest: (scope) => new URLSearchParams({ grant_type: "client_credentials", ...(scope && { scope }) }),
    tokens: () => undefined,
    saveTokens: (tokens) => onToken(tokens.access_token),
    codeVerifier: () => "",
    saveCodeVerifier: () => {},
    redirectToAuthorization: () => {}
  }
}

/**
 * The client-credentials grant, for a server that nobody attends. Its token is held by the connection and never
 * stored, so that two tenants' clients of one server cannot get each other's.
 */
export const clientCredentials = ({ url, oauth = {} }: HttpEndpoint): Effect.Effect<TokenSource> =>
  Effect.map(Effect.makeSemaphore(1), (lock) => {
    let token: string | undefined
    let missed: ReadonlyArray<string> = []
    const provider = providerFor(oauth, (given) => (token = given))

    const fetchToken = ({ status, challenge, token: refused }: Rejection): Effect.Effect<void, McpError> =>
      Effect.gen(function* () {
        const wanted = [...new Set([...missed, ...scopesIn(challenge.scope)])]
        const nothingMore = status === 403 && (oauth.scopes !== undefined || wanted.length === missed.length)
        if (token !== refused || nothingMore) return
        const { resourceMetadataUrl } = challenge
        const options = {
          serverUrl: url,
          fetchFn: yield* oauthFetch,
          scope: (oauth.scopes ?? wanted).join(" "),
          skipIssuerMetadataValidation: oauth.allowIssuerMismatch ?? false,
          ...(resourceMetadataUrl && { resourceMetadataUrl })
        }
        yield* Effect.tryPromise({
          try: () => auth(provider, options),
          catch: (error) =>
            new McpError({
              // Without a token nothing can be sent. Without more scope, only this request fails.
              reason: status === 401 ? "unavailable" : "refused",
              message: `Its client credentials got no token. ${describeOAuthError(error)}`
            })
        })
        missed = wanted
      }).pipe(Effect.scoped, lock.withPermits(1))

    return {
      current: () => token,
      renew: fetchToken,
      giveUp: ({ status }) =>
        Effect.succeed(
          new McpError({
            reason: "refused",
            message: `It refused the token of its client credentials (HTTP ${status}).`
          })
        )
    }
  })
