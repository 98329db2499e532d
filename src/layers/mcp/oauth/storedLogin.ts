import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { type HttpEndpoint, McpError, type McpTarget } from "../../../services/McpConnector.js"
import { type Grant, grantsOf, issuerKey, type Login, type LoginStore, withGrant } from "./LoginStore.js"
import { issuersOf, refreshGrant, scopesIn } from "./tokens.js"
import type { Rejection, TokenSource } from "./TokenSource.js"

const tokenOf = (grant: Grant | undefined): string | undefined => grant && Redacted.value(grant.accessToken)

const whyRefused = ({ status, token }: Rejection): string => {
  if (status === 403) return "This needs more access than its login has."
  return token === undefined ? "It needs a login." : "Its login is no longer valid."
}

/** The tokens of a person's login, refreshed when the server refuses them. It never starts a login. */
export const storedLogin = (
  { name, endpoint }: McpTarget<HttpEndpoint>,
  logins: LoginStore
): Effect.Effect<TokenSource, McpError> =>
  Effect.gen(function* () {
    let { grant } = yield* logins.read(endpoint.url)

    /** A server that has moved to another authorization server needs that one's grant, not a refresh of the old. */
    const renewed = (login: Login, { token, challenge }: Rejection): Effect.Effect<Login, McpError> =>
      Effect.gen(function* () {
        // Another connection or process may have renewed it already.
        if (login.grant === undefined || tokenOf(login.grant) !== token) return login
        const issuers = yield* issuersOf(endpoint.url, challenge)
        const hasMoved = issuers.length > 0 && !issuers.includes(issuerKey(login.grant.issuer))
        const grants = grantsOf(login)
        const fitting = hasMoved ? issuers.map((issuer) => grants.get(issuer)).find(Boolean) : login.grant
        if (fitting === undefined) return login
        const next = (yield* refreshGrant(fitting, endpoint)) ?? fitting
        return next === login.grant ? login : withGrant(login, next)
      })

    return {
      current: () => tokenOf(grant),
      renew: (rejection) =>
        (rejection.status === 401
          ? logins.update(endpoint.url, (login) => renewed(login, rejection))
          : logins.read(endpoint.url)
        ).pipe(
          // A refresh token that has been spent must be replaced in the store, even if this connection is closing.
          Effect.uninterruptible,
          Effect.map((login) => void (grant = login.grant))
        ),
      giveUp: (rejection) => {
        const missed = rejection.status === 403 || grant === undefined ? scopesIn(rejection.challenge.scope) : []
        const remember = (login: Login): Login =>
          missed.every((scope) => login.scopes.includes(scope))
            ? login
            : { ...login, scopes: [...new Set([...login.scopes, ...missed])] }
        return Effect.as(
          logins.update(endpoint.url, (login) => Effect.succeed(remember(login))),
          new McpError({ reason: "unauthorized", message: `${whyRefused(rejection)} Run: bridle mcp login ${name}` })
        )
      }
    }
  })
