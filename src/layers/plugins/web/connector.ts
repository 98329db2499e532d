import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { getProxyForUrl } from "proxy-from-env"
import type { Dispatcher } from "undici"
import {
  WebConnector,
  type WebConnectorService,
  WebError,
  type WebRequest,
  type WebResponse
} from "../../../services/Web.js"
import { describeError } from "../../shared/text/describeError.js"

const unreachable = (host: string, error: unknown): WebError => {
  const cause = error instanceof Error && error.cause !== undefined ? error.cause : error
  return new WebError({ code: "WEB_UNREACHABLE", message: `${host} cannot be reached: ${describeError(cause)}` })
}

const dispatcherFor = async ({ addresses, proxy }: WebRequest): Promise<Dispatcher> => {
  const { Agent, buildConnector, ProxyAgent } = await import("undici")
  if (proxy !== undefined) return new ProxyAgent(proxy)
  if (addresses === undefined) return new Agent()
  // The certificate is still checked against the URL's host. Only where the socket goes is fixed.
  const dial = buildConnector({})
  return new Agent({
    connect: (options, done) => {
      const attempt = ([hostname, ...others]: ReadonlyArray<string>, last: Error): void =>
        hostname === undefined
          ? done(last, null)
          : dial({ ...options, hostname }, (...result) => (result[0] ? attempt(others, result[0]) : done(...result)))
      attempt(addresses, new Error("It has no address."))
    }
  })
}

const exchange = async (request: WebRequest, signal: AbortSignal): Promise<WebResponse> => {
  const { url, headers, body, maxBytes } = request
  const { fetch } = await import("undici")
  const dispatcher = await dispatcherFor(request)
  try {
    const method = body === undefined ? "GET" : "POST"
    const response = await fetch(url, { method, headers, body: body ?? null, redirect: "manual", dispatcher, signal })
    const chunks: Array<Uint8Array> = []
    let bytes = 0
    for await (const chunk of response.body ?? []) {
      if ((bytes += chunk.length) > maxBytes) {
        throw new WebError({ code: "WEB_FETCH_TOO_LARGE", message: `The response has more than ${maxBytes} bytes.` })
      }
      chunks.push(chunk)
    }
    return { status: response.status, headers: Object.fromEntries(response.headers), body: Buffer.concat(chunks) }
  } finally {
    await dispatcher.destroy()
  }
}

export const live: WebConnectorService = {
  resolve: (host) =>
    Effect.tryPromise({
      try: async () => (await import("../../shared/network/addresses.js")).lookUp(host),
      catch: (error) => unreachable(host, error)
    }),
  send: (request) =>
    Effect.tryPromise({
      try: (signal) => exchange(request, signal),
      catch: (error) => (error instanceof WebError ? error : unreachable(request.url.host, error))
    })
}

export const connector: Effect.Effect<WebConnectorService> = Effect.map(
  Effect.serviceOption(WebConnector),
  Option.getOrElse(() => live)
)

/** The one that `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` choose. */
export const proxyFor = (url: URL): string | undefined => getProxyForUrl(url.href) || undefined
