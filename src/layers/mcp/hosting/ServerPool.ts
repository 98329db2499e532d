import type * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberMap from "effect/FiberMap"
import * as Scope from "effect/Scope"
import { type McpServer, McpSupervisor, type SuperviseOptions } from "../../../services/McpSupervisor.js"
import { Registry } from "../../../services/Registry.js"
import { Settings } from "../../../services/Settings.js"
import type { ServerDefinition } from "../ServerDefinition.js"

/** How long a workspace's server outlives its last session, so that the next one finds it running. */
const linger = "1 minute"

export interface User {
  readonly workspace: string
  readonly sessionId?: string
}

/** A definition, made ready for one user. Users share a connection if their plans have the same identity. */
export interface ServerPlan {
  readonly identity: string
  readonly definition: ServerDefinition
  readonly options: SuperviseOptions
  readonly workspace: string
}

export interface Pooled {
  /** The plan of the server's latest user. */
  readonly plan: ServerPlan
  readonly server: McpServer
}

interface Slot extends Pooled {
  plan: ServerPlan
  users: number
  readonly scope: Scope.CloseableScope
}

/** One plugin's running servers, and how many sessions use each. */
export interface ServerPool {
  readonly plan: (definitions: ReadonlyArray<ServerDefinition>, user: User) => Effect.Effect<Array<ServerPlan>>
  /** Starts the server unless it is running. Each `take` needs its `giveBack`. */
  readonly take: (plan: ServerPlan) => Effect.Effect<Pooled>
  /** Without users, a server lasts as long as its lifetime says. */
  readonly giveBack: (pooled: Pooled) => Effect.Effect<void>
  /** Gives back an outdated server. If no users are left, it closes once its calls end, or now with `atOnce`. */
  readonly retire: (pooled: Pooled, atOnce?: boolean) => Effect.Effect<void>
  /** Takes the running servers that have no users and match `wanted`. */
  readonly takeUnused: (wanted: (pooled: Pooled) => boolean) => Effect.Effect<Array<Pooled>>
  readonly all: () => Array<Pooled>
}

/** The same entry in two workspaces' files is one server, if its lifetime lets them share. */
const identityOf = (options: SuperviseOptions, { backoffSettings }: ServerDefinition): string => {
  const { policy: { backoff: _, ...times } = {}, secrets: _secrets, source: _source, ...plain } = options
  return JSON.stringify([
    plain,
    Object.entries(times).map(([key, time]) => [key, Duration.toMillis(time)]),
    backoffSettings
  ])
}

/** `reread` is what Reconnect runs first. It gives the server that now stands for the same entry. */
export const makePool = (
  reread: (pooled: Pooled) => Effect.Effect<McpServer | undefined>
): Effect.Effect<ServerPool, never, Scope.Scope | McpSupervisor | Registry | Settings> =>
  Effect.gen(function* () {
    const { supervise } = yield* McpSupervisor
    const settings = yield* Settings
    const { preset } = (yield* Registry).origin
    const standing = yield* Effect.context<never>()
    const slots = new Map<string, Slot>()
    const starting = yield* Effect.makeSemaphore(1)
    // In parallel, or the host would wait for one server after another.
    const together = yield* Effect.scopeWith((scope) => Scope.fork(scope, ExecutionStrategy.parallel))
    const closings = yield* FiberMap.make<Slot>()

    const plan: ServerPool["plan"] = Effect.fnUntraced(function* (definitions, user) {
      const trusts = yield* Effect.cachedFunction(settings.trusts)
      const planOf = Effect.fnUntraced(function* (definition: ServerDefinition) {
        const { endpoint, lifetime, configFolder, required: _, backoffSettings: _backoff, ...rest } = definition
        const workspace = lifetime === "preset" ? settings.workspace : user.workspace
        const options: SuperviseOptions = {
          ...rest,
          owner: { preset, ...(lifetime === "workspace" && { workspace }), ...(lifetime === "session" && user) },
          // A server starts in the workspace only if that is trusted, since `npx` would run programs that it finds
          // there.
          endpoint:
            endpoint.transport === "stdio"
              ? { ...endpoint, cwd: endpoint.cwd ?? ((yield* trusts(workspace)) ? workspace : configFolder) }
              : endpoint
        }
        return { identity: identityOf(options, definition), definition, options, workspace: user.workspace }
      })
      return yield* Effect.forEach(definitions, planOf)
    })

    const start = Effect.fnUntraced(function* (given: ServerPlan) {
      const scope = yield* Scope.fork(together, ExecutionStrategy.sequential)
      const supervised = supervise({ ...given.options, reread: Effect.suspend(() => reread(slot)) })
      // It outlives the session that starts it, so it keeps none of that session's services.
      const server = yield* Effect.mapInputContext(
        Scope.extend(supervised, scope),
        (_: Context.Context<never>) => standing
      )
      const slot: Slot = { plan: given, server, users: 0, scope }
      slots.set(given.identity, slot)
      return slot
    })

    const close = (slot: Slot): Effect.Effect<void> =>
      Effect.suspend(() => {
        if (slot.users > 0 || slots.get(slot.plan.identity) !== slot) return Effect.void
        slots.delete(slot.plan.identity)
        return Scope.close(slot.scope, Exit.void)
      }).pipe(Effect.uninterruptible)

    const closeAfter = (slot: Slot, wait: Effect.Effect<void>): Effect.Effect<void> =>
      Effect.asVoid(FiberMap.run(closings, slot, Effect.interruptible(Effect.zipRight(wait, close(slot)))))

    const leave = (pooled: Pooled, whenUnused: (slot: Slot) => Effect.Effect<void>): Effect.Effect<void> =>
      Effect.suspend(() => {
        const slot = slots.get(pooled.plan.identity)
        return slot === pooled && --slot.users === 0 ? whenUnused(slot) : Effect.void
      })

    const use = (slot: Slot): Effect.Effect<Pooled> => {
      slot.users++
      return Effect.as(FiberMap.remove(closings, slot), slot)
    }

    return {
      plan,
      take: (given) =>
        Effect.gen(function* () {
          const slot = slots.get(given.identity) ?? (yield* start(given))
          slot.plan = given
          return yield* use(slot)
        }).pipe(starting.withPermits(1)),
      giveBack: (pooled) =>
        leave(pooled, (slot) => {
          const { lifetime } = slot.plan.definition
          if (lifetime === "session") return close(slot)
          return lifetime === "workspace" ? closeAfter(slot, Effect.sleep(linger)) : Effect.void
        }),
      retire: (pooled, atOnce) =>
        leave(pooled, (slot) => {
          const { calls } = slot.server
          return atOnce || !calls?.count ? close(slot) : closeAfter(slot, calls.drained)
        }),
      takeUnused: (wanted) =>
        Effect.suspend(() =>
          Effect.all([...slots.values()].filter((slot) => slot.users === 0 && wanted(slot)).map(use))
        ),
      all: () => [...slots.values()]
    }
  })
