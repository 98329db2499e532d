/**
 * A network namespace with a loopback and no route out. A short-lived Node listens inside and hands the socket over,
 * and open descriptors keep the namespace alive, so no process stays behind.
 */
import { spawn } from "node:child_process"
import * as fs from "node:fs"
import { Server } from "node:net"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { checkDescriptors } from "../../shared/process/descriptors.js"
import { describeError } from "../../shared/text/describeError.js"
import { isolation } from "../bubblewrap.js"
import { outputOf } from "../programs.js"

type Argv = readonly [string, ...Array<string>]

const listener = `
const [host, port] = process.argv.slice(1)
const server = require("node:net").createServer()
server.on("error", (error) => { console.error(error.message); process.exit(1) })
server.listen({ host, port: Number(port) }, () => process.send(process.pid, server))
process.on("disconnect", () => process.exit())`

interface Listening {
  readonly server: Server
  /** The helper, which lives until the scope closes. */
  readonly pid: number
}

const startListener = (
  [program, ...args]: Argv,
  host: string,
  port: number
): Effect.Effect<Listening, string, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({
      try: () => {
        checkDescriptors(2)
        return spawn(program, [...args, process.execPath, "-e", listener, host, String(port)], {
          cwd: "/",
          env: {},
          timeout: 20_000,
          stdio: ["ignore", "ignore", "pipe", "ipc"]
        })
      },
      catch: describeError
    }).pipe(
      Effect.map((child) => {
        const ended = new Promise<void>((resolve) => child.once("exit", resolve).once("error", () => resolve()))
        const listening = new Promise<Listening>((resolve, reject) => {
          let complaint = ""
          child.stderr?.on("data", (text: Buffer) => (complaint += text.toString()))
          child.on("error", reject).once("close", () => reject(new Error(complaint.trim() || `${program} ended`)))
          child.once("message", (pid, server) => server instanceof Server && resolve({ server, pid: Number(pid) }))
        })
        return { child, ended, listening }
      })
    ),
    ({ child, ended }) =>
      Effect.promise(() => {
        if (child.connected) child.disconnect()
        return ended
      })
  ).pipe(Effect.flatMap(({ listening }) => Effect.tryPromise({ try: () => listening, catch: describeError })))

/** Enough for any package manager, and few enough that one session cannot use up the host's descriptors. */
const mostConnections = 256

/** Listens in the namespace that `enter` leads to, until the scope closes. `meanwhile` runs while the helper is there. */
const listen = <A>(
  enter: Argv,
  host: string,
  port: number,
  meanwhile: (pid: number) => Effect.Effect<A, string>
): Effect.Effect<readonly [Server, A], string, Scope.Scope> =>
  Effect.scopeWith((outer) =>
    Effect.gen(function* () {
      const { server, pid } = yield* startListener(enter, host, port)
      yield* Scope.addFinalizer(
        outer,
        Effect.sync(() => void server.close())
      )
      Object.assign(server, { allowHalfOpen: true, maxConnections: mostConnections }).on("error", () => {})
      return [server, yield* meanwhile(pid)] as const
    }).pipe(Effect.scoped, Effect.uninterruptible)
  )

export interface Namespace {
  /** The start of a command line that runs the rest inside. */
  readonly enter: Argv
  /** Listens on a free port of 127.0.0.1 inside. */
  readonly server: Server
  readonly listen: (host: string, port: number) => Effect.Effect<Server, string, Scope.Scope>
}

export interface Programs {
  readonly bwrap: string
  readonly nsenter: string
}

/** It fails with the complaint of the program that could not make it, or join it. */
export const makeNamespace = ({ bwrap, nsenter }: Programs): Effect.Effect<Namespace, string, Scope.Scope> =>
  Effect.gen(function* () {
    const held: Array<number> = []
    yield* Effect.addFinalizer(() => Effect.sync(() => held.forEach((fd) => fs.closeSync(fd))))
    const hold = (pid: number, kind: string): string => {
      held.push(fs.openSync(`/proc/${pid}/ns/${kind}`, "r"))
      return `--${kind}=/proc/${process.pid}/fd/${held.at(-1)}`
    }
    const isOurs = (pid: number, kind: string): boolean =>
      fs.readlinkSync(`/proc/${pid}/ns/${kind}`) === fs.readlinkSync(`/proc/self/ns/${kind}`)
    const joining = (pid: number): Array<string> => {
      if (isOurs(pid, "net")) throw new Error("bubblewrap made no network namespace")
      // For root, bubblewrap makes no user namespace.
      return [hold(pid, "net"), ...(isOurs(pid, "user") ? [] : [hold(pid, "user"), "--preserve-credentials"])]
    }
    // With `--dev`, bubblewrap would nest a second user namespace, from which the network's cannot be joined.
    const create = [bwrap, "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/", "--"] as const
    const [server, options] = yield* listen(create, "127.0.0.1", 0, (pid) =>
      Effect.try({ try: () => joining(pid), catch: describeError })
    )
    const enter = [nsenter, ...options, "--"] as const
    const trial = [...isolation("on"), "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    yield* outputOf(nsenter, [...enter.slice(1), bwrap, ...trial, "--", "/bin/sh", "-c", ":"])
    return {
      enter,
      server,
      listen: (host, port) =>
        Effect.map(
          listen(enter, host, port, () => Effect.void),
          ([made]) => made
        )
    }
  })
