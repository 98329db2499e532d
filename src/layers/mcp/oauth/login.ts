import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { type HttpEndpoint, McpError, type OAuthClient } from "../../../services/McpConnector.js"
import { oneLine } from "../../shared/text/clip.js"
import {
  auth,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  validateAuthorizationResponseIssuer
} from "../connector/sdk.js"
import { type Grant, grantsOf, issuerKey, type Login, type LoginStore, withGrant } from "./LoginStore.js"
import { awaitRedirect, type Redirect } from "./redirect.js"
import { type Challenge, describeOAuthError, oauthFetch, requireIssuer, requireTls, scopesIn } from "./tokens.js"

const personTimeout = "10 minutes"

type Saved<Method extends keyof OAuthClientProvider> =
  NonNullable<OAuthClientProvider[Method]> extends (value: infer Value) => unknown ? Value : never

/** What the SDK's flow has learnt so far. Nothing of it is stored unless the login succeeds. */
interface Draft {
  client?: Saved<"saveClientInformation">
  discovery?: Saved<"saveDiscoveryState">
  tokens?: Saved<"saveTokens">
  verifier?: string
  address?: URL
}

/**
 * Checks the authorization server before anything is sent to it. A server with no metadata is older than the rule that
 * it must declare PKCE, and is exempt from that rule.
 */
const checkServer = (discovery: OAuthDiscoveryState, client: OAuthClient, earlier: Login): void => {
  const { authorizationServerUrl: issuer, authorizationServerMetadata: metadata } = discovery
  requireIssuer(client, issuer)
  if (metadata !== undefined && !metadata.code_challenge_methods_supported?.length && !client.allowMissingPkce) {
    throw new Error(`${issuer} does not say that it supports PKCE. To log in all the same, set oauth.allowMissingPkce.`)
  }
  const usedWith = [...grantsOf(earlier)].filter(([, { clientId }]) => clientId === client.clientId).map(([key]) => key)
  if (client.issuer === undefined && usedWith.length > 0 && !usedWith.includes(issuerKey(issuer))) {
    throw new Error(
      `Its client was used with ${usedWith.join(", ")}, and the server now names ${issuer}. If the client is meant for that one, set oauth.issuer or log out first.`
    )
  }
}

/** The issuer is checked first, since another server's code must not be redeemed, nor its error believed. */
const codeIn = (query: URLSearchParams, { discovery }: Draft): Effect.Effect<string, McpError> =>
  Effect.gen(function* () {
    const metadata = discovery?.authorizationServerMetadata
    const refused = (message: string): McpError => new McpError({ reason: "unauthorized", message })
    yield* Effect.try({
      try: () =>
        validateAuthorizationResponseIssuer({
          iss: query.get("iss") ?? undefined,
          expectedIssuer: metadata?.issuer,
          issParameterSupported: metadata?.authorization_response_iss_parameter_supported === true
        }),
      catch: (error) => refused(`The login failed. ${describeOAuthError(error)}`)
    })
    const why = [query.get("error") ?? "no code", query.get("error_description")].filter(Boolean).join(": ")
    return query.get("code") ?? (yield* refused(`The login was refused (${oneLine(why, 500)}).`))
  })

const providerFor = (draft: Draft, redirect: Redirect, client: OAuthClient, earlier: Login): OAuthClientProvider => ({
  sdkLogger: {},
  redirectUrl: redirect.url,
  clientMetadata: {
    client_name: "Bridle",
    application_type: "native",
    redirect_uris: [redirect.url],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none"
  },
  ...(client.clientMetadataUrl !== undefined && { clientMetadataUrl: client.clientMetadataUrl }),
  state: () => redirect.state,
  clientInformation: () =>
    client.clientId === undefined ? draft.client : { client_id: client.clientId, client_secret: client.clientSecret },
  saveClientInformation: (information) => void (draft.client = information),
  discoveryState: () => draft.discovery,
  saveDiscoveryState: (discovery) => {
    checkServer(discovery, client, earlier)
    draft.discovery = discovery
  },
  tokens: () => undefined,
  saveTokens: (tokens) => void (draft.tokens = tokens),
  codeVerifier: () => draft.verifier ?? "",
  saveCodeVerifier: (verifier) => void (draft.verifier = verifier),
  redirectToAuthorization: (address) => {
    requireTls(address)
    draft.address = address
  }
})

const secret = (text: string | undefined): Redacted.Redacted | undefined =>
  text === undefined ? undefined : Redacted.make(text)

const grantOf = ({ client, discovery, tokens }: Draft, configured: OAuthClient): Grant | undefined =>
  client &&
  discovery &&
  tokens && {
    issuer: discovery.authorizationServerUrl,
    resource: discovery.resourceMetadata?.resource,
    clientId: client.client_id,
    clientSecret: configured.clientId === undefined ? secret(client.client_secret) : undefined,
    clientAuthMethod: "token_endpoint_auth_method" in client ? client.token_endpoint_auth_method : undefined,
    accessToken: Redacted.make(tokens.access_token),
    refreshToken: secret(tokens.refresh_token)
  }

export interface LoginOptions {
  readonly challenge: Challenge | undefined
  readonly logins: LoginStore
  readonly visit: (url: string) => Effect.Effect<void>
}

/** The authorization-code flow, with PKCE. An earlier login stays until this one has succeeded. */
export const authorize = (
  { url, oauth = {} }: HttpEndpoint,
  { challenge, logins, visit }: LoginOptions
): Effect.Effect<void, McpError> =>
  Effect.gen(function* () {
    const fetchFn = yield* oauthFetch
    const redirect = yield* awaitRedirect(oauth.callbackPort)
    const earlier = yield* logins.read(url)
    const scope = (oauth.scopes ?? [...new Set([...scopesIn(challenge?.scope), ...earlier.scopes])]).join(" ")

    const draft: Draft = {}
    const provider = providerFor(draft, redirect, oauth, earlier)
    const { resourceMetadataUrl } = challenge ?? {}
    const skipIssuerMetadataValidation = oauth.allowIssuerMismatch ?? false
    const options = {
      serverUrl: url,
      fetchFn,
      scope,
      skipIssuerMetadataValidation,
      ...(resourceMetadataUrl && { resourceMetadataUrl })
    }
    const failed = (why: string): McpError => {
      const hint = challenge === undefined ? " The server did not ask for a login, and may have none." : ""
      return new McpError({ reason: "unauthorized", message: `The login failed. ${why}${hint}` })
    }
    const step = (code: {
      readonly authorizationCode?: string
      readonly iss?: string
    }): Effect.Effect<unknown, McpError> =>
      Effect.tryPromise({
        try: () => auth(provider, { ...options, ...code }),
        catch: (error) => failed(describeOAuthError(error))
      })

    yield* step({})
    const { address } = draft
    if (address === undefined) return yield* failed("There is no address to visit.")
    yield* Effect.forkScoped(visit(address.href))
    const query = yield* Effect.timeoutFail(redirect.response, {
      duration: personTimeout,
      onTimeout: () => new McpError({ reason: "timeout", message: `Nobody finished the login in ${personTimeout}.` })
    })
    const iss = query.get("iss")
    yield* step({ authorizationCode: yield* codeIn(query, draft), ...(iss !== null && { iss }) })

    const grant = grantOf(draft, oauth)
    if (grant === undefined) return yield* failed("No token was given.")
    const scopes = scopesIn(address.searchParams.get("scope") ?? undefined)
    yield* logins.update(url, (login) => Effect.succeed(withGrant({ ...login, scopes }, grant)))
  }).pipe(Effect.scoped)
