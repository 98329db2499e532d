import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Hash from "effect/Hash"
import * as RcMap from "effect/RcMap"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { WhenCalled } from "../../services/Lifetime.js"
import { McpError } from "../../services/McpConnector.js"
import { type McpServer, McpSupervisor, type SuperviseOptions } from "../../services/McpSupervisor.js"
import type { Notices } from "../../services/Notices.js"
import { Registry } from "../../services/Registry.js"
import { Session, type SessionHandle } from "../../services/Session.js"
import { Settings } from "../../services/Settings.js"
import type { ServerDefinition } from "./ServerDefinition.js"
import { bindingOf } from "./session/binding.js"
import type { PublishNeeds } from "./session/publish.js"

export type HostingNeeds = McpSupervisor | Registry | Settings | Notices | PublishNeeds | WhenCalled<Scope.Scope>

type InSession = Session | Scope.Scope | Registry | Settings | Notices

export interface Hosted {
  /** Run once for each session. */
  readonly definitions: Effect.Effect<ReadonlyArray<ServerDefinition>, never, InSession>
  /** As they are for the host's own workspace. Those that are required start before the first session. */
  readonly atStart: ReadonlyArray<ServerDefinition>
}

/** How long a workspace's server outlives its last session, so that the next one finds it running. */
const linger = "1 minute"

/** Sessions share a connection if it would be made in the same way for the same owner. */
class Shared implements Equal.Equal {
  readonly #identity: string

  constructor(readonly options: SuperviseOptions) {
    const { name, endpoint, owner, includeTools, excludeTools, policy } = options
    const timeouts = [policy?.startupTimeout, policy?.callTimeout].map((limit) => limit && Duration.toMillis(limit))
    this.#identity = JSON.stringify([name, endpoint, owner, includeTools, excludeTools, timeouts])
  }

  [Equal.symbol](that: Equal.Equal): boolean {
    return that instanceof Shared && that.#identity === this.#identity
  }

  [Hash.symbol](): number {
    return Hash.string(this.#identity)
  }
}

interface User {
  readonly workspace: string
  readonly sessionId?: string
}

type Acquire = (
  definitions: ReadonlyArray<ServerDefinition>,
  user: User
) => Effect.Effect<Array<McpServer>, never, Scope.Scope>

const makePool: Effect.Effect<Acquire, never, Scope.Scope | McpSupervisor | Registry | Settings> = Effect.gen(
  function* () {
    const { supervise } = yield* McpSupervisor
    const settings = yield* Settings
    const { preset } = (yield* Registry).origin
    const pool = yield* RcMap.make({
      lookup: ({ options }: Shared): Effect.Effect<McpServer, never, Scope.Scope> =>
        Effect.acquireRelease(Scope.fork(together, ExecutionStrategy.sequential), Scope.close).pipe(
          Effect.flatMap((scope) => Scope.extend(supervise(options), scope))
        ),
      idleTimeToLive: ({ options }: Shared) => (options.owner?.workspace === undefined ? Duration.infinity : linger)
    })

    // Closed before the map, which would wait for one server after another.
    const together = yield* Effect.scopeWith((scope) => Scope.fork(scope, ExecutionStrategy.parallel))

    return (definitions, user) =>
      Effect.gen(function* () {
        const trusts = yield* Effect.cachedFunction(settings.trusts)
        const acquire = Effect.fnUntraced(function* ({ endpoint, lifetime, configFolder, ...rest }: ServerDefinition) {
          const workspace = lifetime === "preset" ? settings.workspace : user.workspace
          const options: SuperviseOptions = {
            ...rest,
            owner: { preset, ...(lifetime === "workspace" && { workspace }), ...(lifetime === "session" && user) },
            // In a workspace, `npx` and its kind would run whatever programs a clone has put there.
            endpoint:
              endpoint.transport === "stdio"
                ? { ...endpoint, cwd: endpoint.cwd ?? ((yield* trusts(workspace)) ? workspace : configFolder) }
                : endpoint
          }
          return yield* lifetime === "session" ? supervise(options) : RcMap.get(pool, new Shared(options))
        })
        return yield* Effect.forEach(definitions, acquire)
      })
  }
)

const requireStarted = (server: McpServer): Effect.Effect<void, McpError> =>
  Effect.flatMap(server.settled, () => {
    const { state } = server.status
    return "error" in state
      ? new McpError({ reason: "unavailable", message: `MCP server ${server.name} is required. ${state.error}` })
      : Effect.void
  })

/** A plugin's standing part: gives each session its servers, and returns without waiting for them to connect. */
export const hostServers = ({
  definitions,
  atStart
}: Hosted): Effect.Effect<void, McpError, Scope.Scope | HostingNeeds> =>
  Effect.gen(function* () {
    const acquire = yield* makePool
    const { workspace } = yield* Settings
    const required = acquire(
      atStart.filter((definition) => definition.required),
      { workspace }
    )
    yield* (yield* Registry).beforeReady(
      Effect.scoped(
        Effect.flatMap(required, (servers) =>
          Effect.forEach(servers, requireStarted, { concurrency: "unbounded", discard: true })
        )
      )
    )

    // Whoever asks first starts them, since another plugin may call a server as the session starts.
    const joined = new WeakMap<SessionHandle, Effect.Effect<Array<McpServer>, never, InSession>>()
    const serversOf = Effect.gen(function* () {
      const session = yield* Session
      const known = joined.get(session)
      if (known !== undefined) return yield* known
      const user = { workspace: session.workspace, sessionId: session.id }
      const join = yield* Effect.cached(Effect.flatMap(definitions, (found) => acquire(found, user)))
      joined.set(session, join)
      yield* Effect.addFinalizer(() => Effect.sync(() => joined.delete(session)))
      return yield* join
    }).pipe(Effect.uninterruptible)

    yield* Registry.on("mcp/servers", () => serversOf)
    yield* Registry.on("agent/session-start", () =>
      Effect.gen(function* () {
        const session = yield* Session
        const { refresh } = yield* bindingOf(session)
        // After a change of preset, this takes the servers' tools away.
        yield* Effect.addFinalizer(() => refresh)
        for (const server of yield* serversOf) {
          // What such a server remembers would be lost if the idle session were unloaded.
          if (server.status.sessionId !== undefined) yield* session.hold
          // A long-running host would otherwise stay without a server after one outage.
          if (server.status.state._tag === "Failed" && session.parent === undefined) {
            yield* Effect.zipRight(Effect.forkScoped(server.reconnect), Effect.yieldNow())
          }
          yield* Effect.forkScoped(Effect.interruptible(Stream.runForEach(server.changes, () => refresh)))
        }
      })
    )
  })
