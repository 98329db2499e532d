import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { McpServer, McpSupervisor } from "../../../services/McpSupervisor.js"
import type { Registry } from "../../../services/Registry.js"
import type { Settings } from "../../../services/Settings.js"
import { halted, type ServerDefinition } from "../ServerDefinition.js"
import { makePool, type ServerPlan, type Pooled, type User } from "./ServerPool.js"

/** What a config says now. */
export interface Configured {
  readonly definitions: ReadonlyArray<ServerDefinition>
  /** Why a whole source cannot be used, by that source. The servers that it had are stopped, and show this. */
  readonly unusable?: ReadonlyMap<string, string> | undefined
}

export interface Config {
  /** Reads again what is the same for every workspace, and says whether that has changed. */
  readonly reload?: Effect.Effect<boolean> | undefined
  /** Absent if the config depends on more of a session than its workspace. */
  readonly inWorkspace?: ((workspace: string) => Effect.Effect<Configured>) | undefined
}

/** A session that has a plugin's servers. */
export interface Member extends User {
  readonly read: Effect.Effect<Configured>
  /** Runs after reading the config again has given it other servers. */
  readonly onChange: Effect.Effect<void>
}

export interface Membership {
  readonly servers: () => Array<McpServer>
  /** Reads the config again. Servers that were added, changed or removed take effect, and the rest are left alone. */
  readonly reread: Effect.Effect<void>
}

/** Which sessions have which of one plugin's servers. */
export interface ServerRoster {
  readonly join: (member: Member) => Effect.Effect<Membership, never, Scope.Scope>
  /** Starts servers ahead of any session. */
  readonly borrow: (
    definitions: ReadonlyArray<ServerDefinition>,
    user: User
  ) => Effect.Effect<Array<McpServer>, never, Scope.Scope>
}

const withHalted = (
  { definitions, unusable }: Configured,
  before: ReadonlyArray<ServerPlan>
): Array<ServerDefinition> => [
  ...definitions,
  ...before.flatMap(({ definition }) => {
    const problem = unusable?.get(definition.source ?? "")
    return problem === undefined ? [] : [halted(definition, problem)]
  })
]

const isAmong = ({ plan }: Pooled, plans: ReadonlyArray<ServerPlan>): boolean =>
  plans.some(({ identity }) => identity === plan.identity)

const inParallel = { concurrency: "unbounded", discard: true } as const

export const makeRoster = ({
  reload = Effect.succeed(false),
  inWorkspace
}: Config): Effect.Effect<ServerRoster, never, Scope.Scope | McpSupervisor | Registry | Settings> =>
  Effect.gen(function* () {
    const members = new Map<Member, ReadonlyArray<Pooled>>()
    // Each member's own plans. A shared server keeps only its latest user's, which may be from another workspace.
    const plansOf = new WeakMap<Member, ReadonlyArray<ServerPlan>>()
    const rereading = yield* Effect.makeSemaphore(1)
    const pool = yield* makePool((card) =>
      Effect.map(reread(card.plan.workspace, { card }), (now) => {
        const namesakes = now.filter(({ server }) => server.name === card.server.name)
        return (namesakes.find(({ plan }) => plan.definition.source === card.plan.definition.source) ?? namesakes[0])
          ?.server
      })
    )

    const planFor = (
      user: User,
      configured: Configured,
      before: ReadonlyArray<ServerPlan>
    ): Effect.Effect<Array<ServerPlan>> =>
      pool.plan(withHalted(configured, before), {
        workspace: user.workspace,
        ...(user.sessionId !== undefined && { sessionId: user.sessionId })
      })

    /**
     * Brings a workspace's sessions, and its servers that have no session left, up to date with the config. If the
     * server `atOnce` is outdated, it closes without waiting for its calls.
     */
    const update = Effect.fnUntraced(function* (
      workspace: string,
      sessions: Array<Member>,
      atOnce: Pooled | undefined
    ) {
      const unused = inWorkspace ? yield* pool.takeUnused(({ plan }) => plan.workspace === workspace) : []
      const next = yield* Effect.forEach(sessions, (member) =>
        Effect.flatMap(member.read, (now) => planFor(member, now, plansOf.get(member) ?? [])).pipe(
          Effect.map((plans) => ({ member, plans }))
        )
      )
      const planless = inWorkspace !== undefined && sessions.length === 0 && unused.length > 0
      const unattended = planless
        ? yield* planFor(
            { workspace },
            yield* inWorkspace(workspace),
            unused.map(({ plan }) => plan)
          )
        : []
      const wanted = [...next.flatMap(({ plans }) => plans), ...unattended]

      // Outdated servers stop before new ones start, since a changed server may need its predecessor's port or lock.
      const outdated = next.flatMap(({ member, plans }) => {
        const had = members.get(member)
        if (had !== undefined)
          members.set(
            member,
            had.filter((pooled) => isAmong(pooled, plans))
          )
        return (had ?? []).filter((pooled) => !isAmong(pooled, plans))
      })
      const dismiss = (pooled: Pooled): Effect.Effect<void> => pool.retire(pooled, pooled === atOnce)
      yield* Effect.forEach([...outdated, ...unused.filter((pooled) => !isAmong(pooled, wanted))], dismiss, inParallel)

      const started = yield* Effect.forEach(
        unattended.filter(({ definition }) => definition.lifetime !== "session"),
        pool.take
      )
      const current = [...started]
      for (const { member, plans } of next) {
        const taken = yield* Effect.forEach(plans, pool.take)
        plansOf.set(member, plans)
        // The session may have closed meanwhile.
        const kept = members.get(member)
        if (kept !== undefined) members.set(member, taken)
        yield* Effect.forEach(kept ?? taken, pool.giveBack)
        if (kept !== undefined) yield* member.onChange
        current.push(...taken)
      }
      yield* Effect.forEach([...started, ...unused.filter((pooled) => isAmong(pooled, wanted))], pool.giveBack)
      return current
    })

    /**
     * Reads the config again, and gives the servers of `workspace`. Other workspaces change only through what they
     * share.
     */
    const reread = (
      workspace: string,
      { asker, card }: { readonly asker?: Member; readonly card?: Pooled }
    ): Effect.Effect<Array<Pooled>> =>
      Effect.gen(function* () {
        const changedForAll = yield* reload
        const isConcerned = (member: Member, has: ReadonlyArray<Pooled>): boolean =>
          member === asker ||
          (card !== undefined && has.includes(card)) ||
          (inWorkspace !== undefined && (changedForAll || member.workspace === workspace))
        const concerned = [...members].filter(([member, has]) => isConcerned(member, has)).map(([member]) => member)
        const others = [...concerned, ...(changedForAll ? pool.all().map(({ plan }) => plan) : [])]
        const found: Array<Pooled> = []
        for (const each of new Set([workspace, ...others.map((user) => user.workspace)])) {
          const sessions = concerned.filter((member) => member.workspace === each)
          found.push(...(yield* update(each, sessions, card)))
        }
        const owner = card?.plan.options.owner?.sessionId
        return found.filter(({ plan }) => [undefined, owner].includes(plan.options.owner?.sessionId))
      }).pipe(Effect.uninterruptible, rereading.withPermits(1))

    return {
      join: (member) =>
        Effect.gen(function* () {
          const plans = yield* planFor(member, yield* member.read, [])
          // Retire unused servers from the workspace's earlier config, or they would show up as duplicates.
          const isLeftOver = (pooled: Pooled): boolean =>
            inWorkspace !== undefined && pooled.plan.workspace === member.workspace && !isAmong(pooled, plans)
          yield* Effect.forEach(yield* pool.takeUnused(isLeftOver), (pooled) => pool.retire(pooled), inParallel)
          plansOf.set(member, plans)
          members.set(member, yield* Effect.forEach(plans, pool.take))
          yield* Effect.addFinalizer(() => {
            const had = members.get(member) ?? []
            members.delete(member)
            return Effect.forEach(had, pool.giveBack, inParallel)
          })
          return {
            servers: () => (members.get(member) ?? []).map(({ server }) => server),
            reread: Effect.asVoid(reread(member.workspace, { asker: member }))
          }
        }).pipe(Effect.uninterruptible),
      borrow: (definitions, user) =>
        Effect.flatMap(
          pool.plan(definitions, user),
          Effect.forEach((plan) =>
            Effect.map(Effect.acquireRelease(pool.take(plan), pool.giveBack), ({ server }) => server)
          )
        )
    }
  })
