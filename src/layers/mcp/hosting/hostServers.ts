import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Runtime from "effect/Runtime"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Attachments } from "../../../services/Attachments.js"
import type { WhenCalled } from "../../../services/Lifetime.js"
import { McpError } from "../../../services/McpConnector.js"
import type { McpServer, McpSupervisor } from "../../../services/McpSupervisor.js"
import type { Notices } from "../../../services/Notices.js"
import type { Questions } from "../../../services/Questions.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import type { ServerDefinition } from "../ServerDefinition.js"
import { bindingOf } from "../session/binding.js"
import { type Config, type Configured, makeRoster, type Membership, type ServerRoster } from "./ServerRoster.js"

export type HostingNeeds =
  McpSupervisor | Registry | Settings | Notices | Questions | Attachments | WhenCalled<Scope.Scope>

export type InSession = Session | Scope.Scope | Registry | Settings | Notices

export interface Hosted extends Config {
  /** Run for each session: when it starts, and when its config is read again. */
  readonly inSession: Effect.Effect<Configured, never, InSession>
  /** The servers as configured for the host's own workspace. Required ones start before the first session. */
  readonly atStart: ReadonlyArray<ServerDefinition>
}

/** A session's share of one plugin's servers. */
interface Joined extends Membership {
  /** From now on, calls `refresh` whenever one of the servers changes, or is replaced. */
  readonly follow: (refresh: Effect.Effect<void>) => Effect.Effect<void>
}

const requireStarted = (server: McpServer): Effect.Effect<void, McpError> =>
  Effect.flatMap(server.settled, () => {
    const { state } = server.status
    return "error" in state
      ? new McpError({ reason: "unavailable", message: `MCP server ${server.name} is required. ${state.error}` })
      : Effect.void
  })

const join = (roster: ServerRoster, inSession: Hosted["inSession"]): Effect.Effect<Joined, never, InSession> =>
  Effect.gen(function* () {
    const session = yield* Session
    // Use the session's own runtime: its config must not see the services or FiberRefs of whoever asks for a reread.
    const fork = Runtime.runFork(yield* Effect.runtime<InSession>())
    let refresh: Effect.Effect<void> | undefined
    let watching: Scope.CloseableScope | undefined

    const watchAnew: Effect.Effect<void> = Effect.gen(function* () {
      const [onChange, before] = [refresh, watching]
      if (onChange === undefined) return
      const scope = (watching = yield* Scope.fork(watches, ExecutionStrategy.sequential))
      for (const server of membership.servers()) {
        // Keep the session loaded while it has a server of its own, since unloading it would lose that server's state.
        if (server.status.sessionId !== undefined) yield* Scope.extend(session.hold, scope)
        yield* Effect.forkIn(Effect.interruptible(Stream.runForEach(server.changes, () => onChange)), scope)
      }
      if (before !== undefined) yield* Effect.zipRight(Scope.close(before, Exit.void), onChange)
    })
    const asItself = <A>(work: Effect.Effect<A, never, InSession>): Effect.Effect<A> =>
      Effect.flatten(Effect.suspend(() => Fiber.await(fork(work))))

    const membership = yield* roster.join({
      workspace: session.workspace,
      sessionId: session.id,
      read: asItself(inSession),
      onChange: asItself(watchAnew)
    })
    const watches = yield* Effect.scopeWith((scope) => Scope.fork(scope, ExecutionStrategy.sequential))
    return {
      ...membership,
      follow: (given) =>
        Effect.suspend(() => {
          refresh = given
          return watchAnew
        })
    }
  })

/** A plugin's standing part: gives each session its servers, and returns without waiting for them to connect. */
export const hostServers = (hosted: Hosted): Effect.Effect<void, McpError, Scope.Scope | HostingNeeds> =>
  Effect.gen(function* () {
    const roster = yield* makeRoster(hosted)
    const { workspace } = yield* Settings
    const required = roster.borrow(
      hosted.atStart.filter((definition) => definition.required),
      { workspace }
    )
    yield* (yield* Registry).beforeReady(
      Effect.scoped(
        Effect.flatMap(required, (servers) =>
          Effect.forEach(servers, requireStarted, { concurrency: "unbounded", discard: true })
        )
      )
    )

    // A session's servers start on first use, since another plugin may call one while the session is still starting.
    const sessions = new WeakMap<SessionHandle, Effect.Effect<Joined, never, InSession>>()
    const joined = Effect.gen(function* () {
      const session = yield* Session
      const known = sessions.get(session)
      if (known !== undefined) return yield* known
      const once = yield* Effect.cached(join(roster, hosted.inSession))
      sessions.set(session, once)
      yield* Effect.addFinalizer(() => Effect.sync(() => sessions.delete(session)))
      return yield* once
    }).pipe(Effect.uninterruptible)

    yield* Registry.on("mcp/servers", () => Effect.map(joined, ({ servers }) => servers()))
    yield* Registry.on("mcp/reread", () => Effect.flatMap(joined, ({ reread }) => reread))
    yield* Registry.on("agent/session-start", () =>
      Effect.gen(function* () {
        const session = yield* Session
        const { refresh } = yield* bindingOf(session)
        // After a change of preset, this takes the servers' tools away.
        yield* Effect.addFinalizer(() => refresh)
        const { servers, follow } = yield* joined
        for (const server of servers()) {
          // A new session retries a failed server, or a long-running host would stay without it after one outage.
          if (server.status.state._tag === "Failed" && session.parent === undefined) {
            yield* Effect.zipRight(Effect.forkScoped(server.restart ?? server.reconnect), Effect.yieldNow())
          }
        }
        yield* follow(refresh)
      })
    )
  })
