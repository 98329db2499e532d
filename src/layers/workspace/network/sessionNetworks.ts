/** Holds commands to their session's allow-list: they share a namespace whose only way out is a proxy in this process. */
import type { Server, Socket } from "node:net"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as RcMap from "effect/RcMap"
import * as Scope from "effect/Scope"
import type { CommandReport, ShellProcess } from "../../../services/Shell.js"
import { WebConnector } from "../../../services/Web.js"
import { networkRefused } from "../../shared/files/refusals.js"
import { spelledOut } from "../../shared/network/addresses.js"
import { entriesOf } from "../../shared/network/allowList.js"
import { warnPerson } from "../../shared/process/warnPerson.js"
import { oneLine } from "../../shared/text/clip.js"
import type { Backend } from "../probe.js"
import { findProgram } from "../programs.js"
import { dialerOf } from "./dial.js"
import { Gatekeeper } from "./Gatekeeper.js"
import { makeNamespace } from "./namespace.js"
import { forward, makeProxy, type ProxyTarget } from "./proxy.js"

/** What one command needs to start on its session's network. */
export interface JoinedNetwork extends Pick<ShellProcess, "attend"> {
  /** Goes before bubblewrap's command line. Absent if the list cannot be enforced, and the network is off. */
  readonly enter?: readonly [string, ...Array<string>] | undefined
  readonly env: Readonly<Record<string, string>>
  /** For the model, after each command. */
  readonly notes: (report: CommandReport) => ReadonlyArray<string>
}

type Join = (list: ReadonlyArray<string>) => Effect.Effect<JoinedNetwork, never, Scope.Scope>

const switchedOff = (problem: string): Effect.Effect<Join> => {
  const text = `The allow-list cannot be enforced here, so commands have no network: ${problem}.`
  const notes: JoinedNetwork["notes"] = ({ failed, complaints }) =>
    failed || networkRefused.test(complaints) ? [`[sandbox: ${text}]`] : []
  return Effect.map(Effect.once(warnPerson(text)), (warn) => () => Effect.as(warn, { env: {}, notes }))
}

const proxyVariables = (port: number, list: ReadonlyArray<string>): Record<string, string> => {
  // A loopback name that is listed with no port means the host's loopback, so it must go through the proxy.
  const own = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"].filter((host) => !list.includes(host))
  const direct = own.flatMap((host) => (host === "[::1]" ? ["::1"] : [host])).join(",")
  const inBothCases = (names: string, value: string): Array<[string, string]> =>
    `${names} ${names.toUpperCase()}`.split(" ").map((name) => [name, value])
  const url = `http://127.0.0.1:${port}`
  return {
    // npm's and Yarn's own settings would beat the usual variables.
    ...Object.fromEntries(inBothCases("http_proxy https_proxy all_proxy npm_config_proxy npm_config_https_proxy", url)),
    ...Object.fromEntries(inBothCases("no_proxy npm_config_noproxy", direct)),
    YARN_HTTP_PROXY: url,
    YARN_HTTPS_PROXY: url,
    NODE_USE_ENV_PROXY: "1"
  }
}

/**
 * The listed ports of the host's loopback. Programs skip the proxy for loopback, so each port is forwarded from the
 * session's own loopback.
 */
const loopbackPorts = (list: ReadonlyArray<string>): Array<ProxyTarget & { readonly address: string }> =>
  entriesOf(list).flatMap(({ host, port }) => {
    const [address = ""] = spelledOut(host)
    return port !== undefined && /^(127\.|::1$)/.test(address) ? [{ host, port, address }] : []
  })

const directHint =
  "[sandbox: this session reaches its allow-list only through the proxy in $HTTPS_PROXY. A program that ignores it, " +
  "such as ssh or Node 20's fetch, has no network.]"

const loopbackHint =
  "[sandbox: localhost is this session's own, shared with its jobs. For a server of the person's, they can add " +
  "--allow-domain localhost:PORT.]"

const hintsFor = (complaints: string): Array<string> => {
  if (networkRefused.test(complaints)) return [directHint]
  return /ECONNREFUSED|connection refused|failed to connect/i.test(complaints) ? [loopbackHint] : []
}

const openNetwork = Effect.fnUntraced(function* (bwrap: string, nsenter: string) {
  const scope = yield* Effect.scope
  const namespace = yield* makeNamespace({ bwrap, nsenter })
  const gate = new Gatekeeper(dialerOf(undefined))
  const clients = new Set<Socket>()
  yield* Effect.addFinalizer(() => Effect.sync(() => clients.forEach((client) => client.destroy())))
  const serve = (server: Server, handle: (client: Socket) => void): void =>
    void server.on("connection", (client) => {
      clients.add(client.on("error", () => {}).once("close", () => clients.delete(client)))
      handle(client.setNoDelay())
    })
  serve(namespace.server, makeProxy(gate))
  const bound = namespace.server.address()
  if (bound === null || typeof bound === "string") return yield* Effect.fail("its proxy has no port")

  const forwarded = new Map<string, Effect.Effect<void>>()
  const forwardOnce = ({ address, ...target }: ProxyTarget & { readonly address: string }): Effect.Effect<void> =>
    Effect.suspend(() => {
      const key = `${address} ${target.port}`
      const listening = Effect.matchEffect(Scope.extend(namespace.listen(address, target.port), scope), {
        onSuccess: (server) => Effect.sync(() => serve(server, (client) => forward(gate, target, client))),
        onFailure: (why) =>
          warnPerson(`Commands reach ${target.host}:${target.port} only through their proxy: ${oneLine(why, 200)}.`)
      })
      const once = forwarded.get(key) ?? Effect.runSync(Effect.cached(Effect.uninterruptible(listening)))
      forwarded.set(key, once)
      return once
    })

  const join: Join = Effect.fnUntraced(function* (list) {
    gate.list = list
    gate.dialer = dialerOf(Option.getOrUndefined(yield* Effect.serviceOption(WebConnector)))
    yield* Effect.forEach(loopbackPorts(list), forwardOnce)
    const takeRefusals = yield* gate.watch()
    return {
      enter: namespace.enter,
      env: proxyVariables(bound.port, list),
      attend: (now, ask) => {
        const update = Effect.suspend(() => Effect.forEach(loopbackPorts((gate.list = now)), forwardOnce))
        return Effect.zipRight(update, ask === undefined ? Effect.void : gate.attend(ask))
      },
      notes: ({ complaints }) => {
        const refusals = takeRefusals().map((line) => `[sandbox: ${line}]`)
        return refusals.length === 0 ? hintsFor(complaints) : refusals
      }
    } satisfies JoinedNetwork
  })
  return join
})

export interface Joining {
  /** The session's temporary folder, which identifies the session here. */
  readonly tempDir: string
  readonly allowDomains: ReadonlyArray<string>
  readonly backend: Backend
  /** The folders that commands can write. No helper program may be taken from them. */
  readonly writable: ReadonlyArray<string>
}

export type JoinNetwork = (joining: Joining) => Effect.Effect<JoinedNetwork, never, Scope.Scope>

interface Key {
  readonly tempDir: string
  readonly bwrap: string | undefined
  readonly nsenter: string | undefined
}

const lookup = ({ bwrap, nsenter }: Key): Effect.Effect<Join, never, Scope.Scope> => {
  if (bwrap === undefined)
    return switchedOff("that takes Linux. They reach only the ports of localhost that are listed")
  if (nsenter === undefined) return switchedOff("nsenter, from util-linux, is not on the PATH")
  return Effect.catchAll(openNetwork(bwrap, nsenter), (complaint) => switchedOff(oneLine(complaint, 300)))
}

/** A session's namespace lasts while it has a process, and a little longer for the next command. */
export const makeSessionNetworks: Effect.Effect<JoinNetwork, never, Scope.Scope> = Effect.map(
  RcMap.make({ lookup, idleTimeToLive: "1 minute" }),
  (networks) =>
    ({ tempDir, allowDomains, backend, writable }) => {
      const bwrap = backend.name === "bubblewrap" ? backend.program : undefined
      const key = Data.struct({ tempDir, bwrap, nsenter: findProgram("nsenter", writable) })
      return Effect.flatMap(RcMap.get(networks, key), (join) => join(allowDomains))
    }
)
