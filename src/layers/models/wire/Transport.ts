import type * as Http from "node:http"
import { urlToHttpOptions } from "node:url"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import type { ModelError } from "../../../services/Models.js"
import type { Endpoint } from "../Endpoint.js"
import { stalled, unreachable } from "../failures.js"
import { revealed } from "../headers.js"
import { proxyFor } from "../proxy.js"
import { maxBodyLength } from "../Tally.js"

// From Node 22 on, an `import` of this module also loads all of undici, for its WebSocket export.
const http = (): typeof Http => process.getBuiltinModule("node:http")

export interface HttpAnswer {
  readonly status: number
  readonly body: string
}

/** Plain `node:http`, which costs a third of the CPU that `fetch` does. Paths start at the server's root. */
export interface Transport {
  /** Sends the pieces as one body; with none, it is a GET. `headers` replace the usual ones. */
  readonly send: (
    path: string,
    body: ReadonlyArray<Uint8Array>,
    headers?: Readonly<Record<string, string>>
  ) => Http.ClientRequest
  /** For a request whose answer is small. */
  readonly ask: (path: string, json?: string) => Effect.Effect<HttpAnswer, ModelError>
}

/** Calls back with the body, or with as much of it as there is room for. */
export const readBody = (response: Http.IncomingMessage, onBody: (body: string) => void): void => {
  let body = ""
  response.setEncoding("utf8")
  response.on("data", (text: string) => {
    body += text
    if (body.length > maxBodyLength) response.destroy()
  })
  response.on("close", () => onBody(body))
}

// `timeout` closes idle connections only, and lets Node obey a server's shorter keep-alive hint.
const pooling = { keepAlive: true, maxFreeSockets: 1024, timeout: 30_000 }

const makeAgent = async (secure: boolean, proxy: URL | undefined): Promise<Http.Agent> => {
  if (proxy === undefined) return secure ? new (await import("node:https")).Agent(pooling) : new (http().Agent)(pooling)
  return secure
    ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, pooling)
    : new (await import("http-proxy-agent")).HttpProxyAgent(proxy)
}

export const make = (endpoint: Endpoint): Effect.Effect<Transport, ModelError, Scope.Scope> =>
  Effect.gen(function* () {
    const { baseUrl, key } = endpoint
    const secure = baseUrl.protocol === "https:"
    const proxy = yield* proxyFor(endpoint)
    const { request } = secure ? yield* Effect.promise(() => import("node:https")) : http()
    const agent = yield* Effect.acquireRelease(
      Effect.promise(() => makeAgent(secure, proxy)),
      (made) => Effect.sync(() => made.destroy())
    )
    const { hostname, port, auth } = urlToHttpOptions(baseUrl)
    const usualHeaders = {
      "content-type": "application/json",
      "user-agent": "bridle",
      ...(key && { authorization: `Bearer ${Redacted.value(key.value)}` }),
      ...revealed(endpoint.headers)
    }

    const send: Transport["send"] = (path, body, headers = usualHeaders) => {
      const outgoing = request({
        agent,
        hostname,
        port,
        auth,
        path: path + baseUrl.search,
        method: body.length === 0 ? "GET" : "POST",
        headers: { ...headers, "content-length": body.reduce((sum, piece) => sum + piece.length, 0) }
      })
      for (const piece of body) outgoing.write(piece)
      return outgoing.end()
    }

    const ask: Transport["ask"] = (path, json) =>
      Effect.async<HttpAnswer, ModelError>((resume) => {
        const outgoing = send(path, json === undefined ? [] : [Buffer.from(json)])
        outgoing.on("error", (error) => resume(unreachable(endpoint, error)))
        outgoing.on("response", (response) =>
          readBody(response, (body) => resume(Effect.succeed({ status: response.statusCode ?? 0, body })))
        )
        return Effect.sync(() => outgoing.destroy())
      }).pipe(Effect.timeoutFail({ duration: endpoint.stallMs, onTimeout: () => stalled(endpoint) }))

    return { send, ask }
  })
