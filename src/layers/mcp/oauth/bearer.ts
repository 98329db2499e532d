import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { type HttpEndpoint, McpError, type McpTarget } from "../../../services/McpConnector.js"
import type { Fetch } from "../connector/network.js"
import { readText } from "../connector/replyBody.js"
import { extractWWWAuthenticateParams } from "../connector/sdk.js"
import { clientCredentials, usesClientCredentials } from "./clientCredentials.js"
import type { LoginStore } from "./LoginStore.js"
import { storedLogin } from "./storedLogin.js"
import type { Challenge } from "./tokens.js"
import type { Rejection, TokenSource } from "./TokenSource.js"

export interface BearerOptions {
  readonly target: McpTarget<HttpEndpoint>
  readonly logins: LoginStore
  readonly onChallenge?: ((challenge: Challenge) => void) | undefined
}

const errorBodyBytes = 64 * 1024

/** For a server whose config has an Authorization header. */
const ownHeader: TokenSource = {
  current: () => undefined,
  renew: () => Effect.void,
  giveUp: ({ status }) =>
    Effect.succeed(
      new McpError({ reason: "refused", message: `It refused its Authorization header (HTTP ${status}).` })
    )
}

const sourceFor = ({ target, logins }: BearerOptions): Effect.Effect<TokenSource, McpError> => {
  const { endpoint } = target
  if (Object.keys(endpoint.headers).some((name) => name.toLowerCase() === "authorization"))
    return Effect.succeed(ownHeader)
  return usesClientCredentials(endpoint) ? clientCredentials(endpoint) : storedLogin(target, logins)
}

/** A refusal's text ends up in errors and logs, and may quote the token. */
const withoutToken = async (response: Response, token: string): Promise<Response> => {
  const text = await readText(response, errorBodyBytes).catch(() => "")
  return new Response(text.replaceAll(token, "[token]"), response)
}

/** Sends the access token. A request that the server turns away for its token goes once more, with a better one. */
export const withBearer = (fetch: Fetch, options: BearerOptions): Effect.Effect<Fetch, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const source = yield* sourceFor(options)
    const runPromise = yield* FiberSet.makeRuntimePromise()
    const run = async <A>(work: Effect.Effect<A, McpError>): Promise<A> =>
      Either.getOrThrowWith(await runPromise(Effect.either(work)), (error) => error)

    const send = async (url: string | URL, init: RequestInit | undefined): Promise<Response | Rejection> => {
      const token = source.current()
      const headers = new Headers(init?.headers)
      if (token !== undefined) headers.set("authorization", `Bearer ${token}`)
      const response = await fetch(url, { ...init, headers })
      const { status } = response
      if (status < 400) return response
      const challenge = extractWWWAuthenticateParams(response)
      if (status !== 401 && !(status === 403 && challenge.error === "insufficient_scope")) {
        return token === undefined ? response : withoutToken(response, token)
      }
      await response.body?.cancel()
      return { status, challenge, token }
    }

    return async (url, init) => {
      const first = await send(url, init)
      if (!("challenge" in first)) return first
      await run(source.renew(first))
      const last = source.current() === first.token ? first : await send(url, init)
      if (!("challenge" in last)) return last
      options.onChallenge?.(last.challenge)
      throw await run(source.giveUp(last))
    }
  })
