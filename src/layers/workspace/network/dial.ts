/** Opens the host's side of a connection that the allow-list lets through. */
import { once } from "node:events"
import * as http from "node:http"
import * as net from "node:net"
import type { Duplex } from "node:stream"
import * as tls from "node:tls"
import * as Effect from "effect/Effect"
import type { WebConnectorService } from "../../../services/Web.js"
import { lookUp } from "../../shared/network/addresses.js"
import { endpointOf, isAddress, unbracketed } from "../../shared/network/allowList.js"

export interface Dialer {
  readonly resolve: (host: string) => Promise<ReadonlyArray<string>>
  readonly connect: (address: string, port: number, signal: AbortSignal) => Promise<Duplex>
}

const connect: Dialer["connect"] = async (host, port, signal) => {
  const socket = net.connect({ host, port, allowHalfOpen: true, noDelay: true, signal })
  const giveUp = setTimeout(() => socket.destroy(new Error("it did not answer in 15 seconds")), 15_000)
  await once(socket, "connect").finally(() => clearTimeout(giveUp))
  return socket
}

/** This machine's network, but for the parts that the host's `WebConnector` replaces. */
export const dialerOf = (connector: WebConnectorService | undefined): Dialer => ({
  resolve: connector === undefined ? lookUp : (host) => Effect.runPromise(connector.resolve(host)),
  connect: (address, port, signal) => {
    const to = connector?.reroute?.(address, port) ?? { address, port }
    return connect(to.address, to.port, signal)
  }
})

export const addressesOf = async ({ resolve }: Dialer, host: string): Promise<ReadonlyArray<string>> =>
  isAddress(host) ? [unbracketed(host)] : resolve(host)

/** The first address that answers. */
export const connectToAny = async (
  dialer: Dialer,
  addresses: ReadonlyArray<string>,
  port: number,
  signal: AbortSignal
): Promise<Duplex> => {
  let failure: unknown = new Error("it has no address")
  for (const address of addresses) {
    signal.throwIfAborted()
    try {
      const socket = (await dialer.connect(address, port, signal)).on("error", () => {})
      if (signal.aborted) socket.destroy()
      else signal.addEventListener("abort", () => socket.destroy())
      return socket
    } catch (error) {
      failure = error
    }
  }
  throw failure
}

/** To the proxy that this machine's own traffic goes through. */
export const connectToProxy = async (dialer: Dialer, proxy: URL, signal: AbortSignal): Promise<Duplex> => {
  const { host, port } = endpointOf(proxy)
  const socket = await connectToAny(dialer, await addressesOf(dialer, host), port, signal)
  if (proxy.protocol !== "https:") return socket
  return tls.connect({ socket, host: unbracketed(host), ...(!isAddress(host) && { servername: host }) })
}

export const loginFor = ({ username, password }: URL): Record<string, string> =>
  username === "" && password === ""
    ? {}
    : {
        "proxy-authorization": `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64")}`
      }

/** Has that proxy turn its connection into one to `target`. */
export const tunnelThrough = (socket: Duplex, proxy: URL, target: string): Promise<Duplex> =>
  new Promise((resolve, reject) => {
    const headers = { host: target, ...loginFor(proxy) }
    http
      .request({ method: "CONNECT", path: target, headers, createConnection: () => socket })
      .on("error", reject)
      .once("connect", ({ statusCode }, _, head) => {
        if (statusCode !== 200) return reject(new Error(`this machine's proxy answered ${statusCode}`))
        socket.unshift(head)
        resolve(socket)
      })
      .end()
  })
