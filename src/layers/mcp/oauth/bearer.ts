import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { type HttpEndpoint, McpError, type McpTarget } from "../../../services/McpConnector.js"
import type { Fetch } from "../connector/network.js"
import { readText } from "../connector/replyBody.js"
import { extractWWWAuthenticateParams } from "../connector/sdk.js"
import type { Grant, LoginStore } from "./LoginStore.js"
import { refreshGrant, scopesIn } from "./tokens.js"

/** What a 401 or 403 says about how to log in. */
export interface Challenge {
  readonly resourceMetadataUrl?: URL | undefined
  readonly scope?: string | undefined
}

export interface BearerOptions {
  readonly target: McpTarget<HttpEndpoint>
  readonly logins: LoginStore
  readonly onChallenge?: ((challenge: Challenge) => void) | undefined
}

const errorBodyBytes = 64 * 1024

const tokenOf = (grant: Grant | undefined): string | undefined => grant && Redacted.value(grant.accessToken)

/** A refusal's text ends up in errors and logs, and may quote the token. */
const withoutToken = async (response: Response, token: string): Promise<Response> => {
  const text = await readText(response, errorBodyBytes).catch(() => "")
  return new Response(text.replaceAll(token, "[token]"), response)
}

/** Sends the stored access token, and refreshes it when the server refuses it. It never starts a login. */
export const withBearer = (fetch: Fetch, options: BearerOptions): Effect.Effect<Fetch, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const { name, endpoint } = options.target
    const { logins } = options
    const runPromise = yield* FiberSet.makeRuntimePromise()
    const run = async <A>(work: Effect.Effect<A, McpError>): Promise<A> =>
      Either.getOrThrowWith(await runPromise(Effect.either(work)), (error) => error)

    const hasOwnHeader = Object.keys(endpoint.headers).some((header) => header.toLowerCase() === "authorization")
    let grant = hasOwnHeader ? undefined : (yield* logins.read(endpoint.url)).grant

    const send = async (
      url: string | URL,
      init: RequestInit | undefined,
      token: string | undefined
    ): Promise<Response> => {
      if (token === undefined) return fetch(url, init)
      const headers = new Headers(init?.headers)
      headers.set("authorization", `Bearer ${token}`)
      const response = await fetch(url, { ...init, headers })
      return response.status >= 400 ? withoutToken(response, token) : response
    }

    /** Another connection or process may have renewed it already. */
    const renew = (refused: string | undefined): Promise<unknown> =>
      logins
        .update(endpoint.url, (login) =>
          login.grant === undefined || tokenOf(login.grant) !== refused
            ? Effect.succeed(login)
            : Effect.map(refreshGrant(login.grant, endpoint), (renewed) =>
                renewed ? { ...login, grant: renewed } : login
              )
        )
        .pipe(
          // A refresh token that has been spent must be replaced in the store, even if this connection is closing.
          Effect.uninterruptible,
          Effect.map((login) => void (grant = login.grant)),
          run
        )

    const refuse = async (response: Response, message: string): Promise<McpError> => {
      await response.body?.cancel()
      const challenge = extractWWWAuthenticateParams(response)
      options.onChallenge?.(challenge)
      if (hasOwnHeader) {
        return new McpError({
          reason: "refused",
          message: `It refused its Authorization header (HTTP ${response.status}).`
        })
      }
      const missed = response.status === 403 || grant === undefined ? scopesIn(challenge.scope) : []
      await run(
        logins.update(endpoint.url, (login) =>
          Effect.succeed(
            missed.every((scope) => login.scopes.includes(scope))
              ? login
              : { ...login, scopes: [...new Set([...login.scopes, ...missed])] }
          )
        )
      )
      return new McpError({ reason: "unauthorized", message: `${message} Run: bridle mcp login ${name}` })
    }

    const lacksScope = (response: Response): boolean =>
      response.status === 403 && extractWWWAuthenticateParams(response).error === "insufficient_scope"

    return async (url, init) => {
      const used = tokenOf(grant)
      let response = await send(url, init, used)
      if (!hasOwnHeader && (response.status === 401 || lacksScope(response))) {
        if (response.status === 401) await renew(used)
        else grant = (await run(logins.read(endpoint.url))).grant
        if (tokenOf(grant) !== used) {
          await response.body?.cancel()
          response = await send(url, init, tokenOf(grant))
        }
      }
      if (lacksScope(response)) throw await refuse(response, "This needs more access than its login has.")
      if (response.status !== 401) return response
      throw await refuse(response, used === undefined ? "It needs a login." : "Its login is no longer valid.")
    }
  })
