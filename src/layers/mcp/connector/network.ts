import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { McpError } from "../../../services/McpConnector.js"
import { errorCode } from "../../shared/config/configFile.js"
import { describeError } from "../../shared/text/describeError.js"
import { isLoopback } from "../../shared/network/loopback.js"

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>

const failedToConnect = (cause: unknown): boolean =>
  (Predicate.hasProperty(cause, "syscall") && ["connect", "getaddrinfo"].includes(String(cause.syscall))) ||
  /^(ECONNREFUSED|UND_ERR_CONNECT_TIMEOUT)$|CERT|^UNABLE_TO_/.test(String(errorCode(cause)))

/** Only a failure to connect proves that the server saw nothing. */
export const networkError = (error: unknown): McpError => {
  const cause = Predicate.hasProperty(error, "cause") && error.cause !== undefined ? error.cause : error
  const detail = cause instanceof AggregateError ? describeError(cause.errors[0]) : describeError(cause)
  return failedToConnect(cause)
    ? new McpError({ reason: "unavailable", message: `It cannot be reached: ${detail}.` })
    : new McpError({ reason: "lost", message: `The connection broke: ${detail}.` })
}

/** A `fetch` that follows the proxy variables, has no time limit of its own, and keeps no socket past the scope. */
export const scopedFetch: Effect.Effect<Fetch, McpError, Scope.Scope> = Effect.gen(function* () {
  const undici = yield* Effect.promise(() => import("undici"))
  const patient = { headersTimeout: 0, bodyTimeout: 0 }
  const { direct, proxied } = yield* Effect.acquireRelease(
    Effect.try({
      try: () => ({ direct: new undici.Agent(patient), proxied: new undici.EnvHttpProxyAgent(patient) }),
      catch: () => new McpError({ reason: "unavailable", message: "HTTPS_PROXY or HTTP_PROXY is not an address." })
    }),
    (agents) => Effect.promise(() => Promise.all([agents.direct.destroy(), agents.proxied.destroy()]))
  )
  // Node's `fetch` is undici's, but each declares its own copy of the types. Node's gives the global `Response`.
  const send = fetch as (url: string | URL, init: unknown) => Promise<Response>
  return (url, init) => send(url, { ...init, dispatcher: isLoopback(new URL(url)) ? direct : proxied })
})
