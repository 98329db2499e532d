/** The HTTP proxy that a session's commands find on their loopback. Plain code, since it only moves bytes. */
import * as http from "node:http"
import { type Duplex, pipeline } from "node:stream"
import { getProxyForUrl } from "proxy-from-env"
import type { Route } from "../../shared/network/addresses.js"
import { endpointOf, formatEndpoint, parseEndpoint } from "../../shared/network/allowList.js"
import { describeError } from "../../shared/text/describeError.js"
import { connectToAny, connectToProxy, type Dialer, loginFor, tunnelThrough } from "./dial.js"

export interface ProxyTarget {
  readonly host: string
  readonly port: number
}

export interface ProxyGate {
  readonly dialer: Dialer
  /** The checked addresses to connect to, or the line that refuses the target. It rejects if the name is not found. */
  admit(target: ProxyTarget): Promise<Route | string>
  /** Reports why a target could not be reached. A client shows only the status of a failed CONNECT, never the cause. */
  unreachable(target: ProxyTarget, cause: string): void
}

class Refusal extends Error {
  constructor(
    readonly status: 400 | 403,
    message: string
  ) {
    super(message)
  }
}

const targetOf = (authority: string): ProxyTarget => {
  const { host, port } = parseEndpoint(authority) ?? {}
  if (host === undefined || port === undefined || host.startsWith("*")) throw new Refusal(400, "That is no HOST:PORT.")
  return { host, port }
}

interface Upstream {
  readonly socket: Duplex
  /** Set if the socket leads to this machine's own proxy. */
  readonly proxy?: URL
}

const connectTo = async (
  gate: ProxyGate,
  target: ProxyTarget,
  scheme: string,
  signal: AbortSignal
): Promise<Upstream> => {
  const route = await gate.admit(target)
  if (typeof route === "string") throw new Refusal(403, route)
  const proxy = route.isPublic ? getProxyForUrl(`${scheme}://${formatEndpoint(target)}`) : ""
  return proxy === ""
    ? { socket: await connectToAny(gate.dialer, route.addresses, target.port, signal) }
    : { socket: await connectToProxy(gate.dialer, new URL(proxy), signal), proxy: new URL(proxy) }
}

const open = (gate: ProxyGate, target: ProxyTarget, scheme: string, signal: AbortSignal): Promise<Upstream> =>
  connectTo(gate, target, scheme, signal).catch((error: unknown) => {
    if (!(error instanceof Refusal) && !signal.aborted) gate.unreachable(target, describeError(error))
    throw error
  })

const untilClosed = (client: Duplex | http.ServerResponse): AbortSignal => {
  const controller = new AbortController()
  client.once("close", () => controller.abort())
  return controller.signal
}

const failureOf = (error: unknown): { readonly status: number; readonly text: string } =>
  error instanceof Refusal
    ? { status: error.status, text: `Bridle: ${error.message}\n` }
    : { status: 502, text: `Bridle: the host is allowed, but cannot be reached: ${describeError(error)}\n` }

const join = (client: Duplex, server: Duplex): void => {
  client.pipe(server).pipe(client)
  server.on("error", () => client.destroy()).once("close", () => client.end())
}

const tunnel = async (gate: ProxyGate, authority: string, client: Duplex, head: Buffer): Promise<void> => {
  const signal = untilClosed(client.on("error", () => {}))
  try {
    const target = targetOf(authority)
    const { socket, proxy } = await open(gate, target, "https", signal)
    if (proxy !== undefined) await tunnelThrough(socket, proxy, formatEndpoint(target))
    client.write("HTTP/1.1 200 Connection established\r\n\r\n")
    if (head.length > 0) socket.write(head)
    join(client, socket)
  } catch (error) {
    const { status, text } = failureOf(error)
    const start = `HTTP/1.1 ${status} ${http.STATUS_CODES[status]}\r\ncontent-length: ${Buffer.byteLength(text)}`
    client.end(`${start}\r\nconnection: close\r\n\r\n${text}`, () => client.destroy())
  }
}

/** The headers to forward, without those that concern only one connection. */
const passedOn = (headers: http.IncomingHttpHeaders): http.IncomingHttpHeaders =>
  Object.fromEntries(
    Object.entries(headers).filter(([name]) => !/^(connection|keep-alive|proxy-.*|te|upgrade|expect)$/.test(name))
  )

const relay = async (gate: ProxyGate, request: http.IncomingMessage, response: http.ServerResponse): Promise<void> => {
  const signal = untilClosed(response)
  try {
    const url = URL.canParse(request.url ?? "") ? new URL(request.url ?? "") : undefined
    if (url?.protocol !== "http:")
      throw new Refusal(400, "This proxy takes an http:// URL, or CONNECT for anything else.")
    const { socket, proxy } = await open(gate, targetOf(formatEndpoint(endpointOf(url))), "http", signal)
    const answer = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const path = `${proxy ? url.origin : ""}${url.pathname}${url.search}`
      // The Host is the one that was judged, so that a shared server does not route the request elsewhere.
      const headers = { ...passedOn(request.headers), host: url.host, ...(proxy && loginFor(proxy)) }
      const sent = http.request({ method: request.method, path, headers, createConnection: () => socket }, resolve)
      request.pipe(sent.on("error", reject))
    })
    pipeline(answer, response.writeHead(answer.statusCode ?? 502, passedOn(answer.headers)), () => {})
  } catch (error) {
    const { status, text } = failureOf(error)
    if (response.headersSent) response.destroy()
    else response.writeHead(status, { "content-type": "text/plain; charset=utf-8" }).end(text)
  }
}

/** Gives what serves one connection to the proxy. */
export const makeProxy = (gate: ProxyGate): ((client: Duplex) => void) => {
  const server = http
    .createServer((request, response) => void relay(gate, request, response))
    .on("connect", ({ url = "" }, client, head) => void tunnel(gate, url, client, head))
  return (client) => void server.emit("connection", client)
}

/** Serves a connection that speaks any protocol, such as a database's, and is meant for this one target. */
export const forward = (gate: ProxyGate, target: ProxyTarget, client: Duplex): void =>
  void open(gate, target, "http", untilClosed(client)).then(
    ({ socket }) => join(client, socket),
    () => client.destroy()
  )
