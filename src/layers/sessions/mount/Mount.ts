import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { contextOf, servicesIn } from "../../../services/effect/serviceMap.js"
import { isSessionKey } from "../../../services/Lifetime.js"
import type { NoticesService } from "../../../services/Notices.js"
import type { PermissionsService } from "../../../services/Permissions.js"
import type { AnyLayer } from "../../../services/Plugin.js"
import { hostId, PresetError, type Row } from "../../../services/Presets.js"
import { Registry } from "../../../services/Registry.js"
import { buildLayer } from "../../shared/effect/buildLayer.js"
import { missingServiceKey } from "../../shared/effect/errorWording.js"
import { describeCause } from "../../shared/text/describeError.js"
import { type Phase, provisionFault, startFault } from "./guards.js"
import { entriesIn, type Provided, realmOf } from "./Realms.js"
import { Registrations, type Site, SiteRegistry } from "./Registrations.js"
import { type ConfiguredRow, configureRows, startInOrder, type TooEarly } from "./startOrder.js"

export interface MountedRow extends ConfiguredRow {
  readonly site: Site
}

/** The standing parts of a preset's generation, or of the host's own plugins. */
export interface Mount {
  /** The preset's id, or `(host)`. */
  readonly id: string
  readonly registrations: Registrations
  readonly provided: ReadonlyArray<Provided>
  /** The rows that each session must start or check, in start order. */
  readonly sessionRows: ReadonlyArray<MountedRow>
  /** The order in which they all started for a session, which later sessions follow. */
  readonly proven: { order?: ReadonlyArray<MountedRow> }
  readonly eventTypes: ReadonlyArray<string>
}

export interface MountHost {
  readonly services: ReadonlyMap<string, unknown>
  readonly permissions: PermissionsService
  readonly notices: NoticesService
}

export const invalid = (preset: string, problems: ReadonlyArray<string>): PresetError =>
  new PresetError({ reason: "invalid", preset, problems })

/**
 * Builds one part of a row with these services and no others, whatever the calling fiber has, and adds what it
 * provides to `provided`. Fails with the problem. With `mayWait`, a part that lacks a service is undone instead, so
 * that it can be built again once another has provided it.
 */
export const buildPart = (
  part: { readonly row: Row; readonly phase: Phase; readonly layer: () => AnyLayer },
  into: { readonly provided: Array<Provided>; readonly scope: Scope.Scope; readonly perSession: ReadonlyArray<string> },
  services: Context.Context<unknown>,
  mayWait: boolean
): Effect.Effect<ReadonlyArray<string> | TooEarly, string> =>
  Effect.gen(function* () {
    const { row, phase } = part
    const own = mayWait ? yield* Scope.fork(into.scope, ExecutionStrategy.sequential) : undefined
    const built = yield* Effect.suspend(() => buildLayer(part.layer(), own ?? into.scope, () => services)).pipe(
      Effect.catchAllCause((cause): Effect.Effect<TooEarly, string> => {
        const problem = startFault(row, phase, cause, into.perSession)
        const missing = missingServiceKey(describeCause(cause))
        if (own === undefined || missing === undefined) return Effect.fail(problem)
        return Effect.as(Scope.close(own, Exit.failCause(cause)), { missing, problem })
      })
    )
    if ("missing" in built) return built
    for (const [key, service] of servicesIn(built)) {
      const fault = provisionFault(row, key, phase, into.provided)
      if (fault !== undefined) return yield* Effect.fail(fault)
      into.provided.push({ realm: realmOf(row.realms, key), key, service, by: row.label })
    }
    return [...servicesIn(built).keys()]
  })

/** Rows that see the same services share a site, and so one Context in each session. */
const siteFinder = (preset: string | undefined): ((row: Row) => Site) => {
  const sites = new Map<string, Site>()
  return ({ realms, directory }) => {
    const key = JSON.stringify([realms, directory])
    const site = sites.get(key) ?? {
      level: preset === undefined ? "host" : "preset",
      realms,
      origin: { preset, directory }
    }
    sites.set(key, site)
    return site
  }
}

/** Starts every row's standing part. After a failure, closing the scope leaves nothing behind. */
export const mount = (
  preset: string | undefined,
  given: ReadonlyArray<Row>,
  host: MountHost
): Effect.Effect<Mount, PresetError, Scope.Scope> =>
  Effect.gen(function* () {
    const id = preset ?? hostId
    const { rows, problems, warnings } = configureRows(given)
    if (problems.length > 0) return yield* invalid(id, problems)
    for (const text of warnings) yield* host.notices.report({ level: "warning", text })

    const registrations = new Registrations()
    const siteOf = siteFinder(preset)
    const perSession = rows.flatMap((row) => (row.parts.session ? row.plugin.provides.map(({ key }) => key) : []))
    const into = { provided: new Array<Provided>(), scope: yield* Effect.scope, perSession }

    let postponed: Array<Effect.Effect<void, string>> | undefined = []
    const postpone =
      (row: Row) =>
      <E>(work: Effect.Effect<void, E>): Effect.Effect<void, E> =>
        Effect.suspend(() => {
          if (postponed === undefined) return work
          postponed.push(
            Effect.catchAllCause(work, (cause) => Effect.fail(startFault(row, "standing", cause, perSession)))
          )
          return Effect.void
        })

    const start = (row: ConfiguredRow): Effect.Effect<ReadonlyArray<string> | TooEarly, string> => {
      if (row.parts.standing === undefined) return Effect.succeed([])
      const services = new Map([...host.services, ...entriesIn(row.realms, into.provided)])
      services.set(Registry.key, new SiteRegistry(registrations, siteOf(row), host.permissions, postpone(row)))
      const part = { row, phase: "standing", layer: row.parts.standing } as const
      const before = postponed?.length
      return Effect.tap(buildPart(part, into, contextOf(services), true), (built) => {
        if ("missing" in built) postponed = postponed?.slice(0, before)
      })
    }
    const started = yield* startInOrder(rows, [...host.services.keys(), Registry.key], start).pipe(
      Effect.mapError((problem) => invalid(id, [problem]))
    )
    if (started.problems.length > 0) return yield* invalid(id, started.problems)
    const remaining = postponed
    postponed = undefined
    yield* Effect.mapError(Effect.all(remaining, { concurrency: "unbounded" }), (problem) => invalid(id, [problem]))

    const concernsSessions = (row: ConfiguredRow): boolean =>
      row.parts.session !== undefined || row.plugin.needs.some(({ key }) => isSessionKey(key))
    return {
      id,
      registrations,
      provided: into.provided,
      sessionRows: started.order.filter(concernsSessions).map((row) => ({ ...row, site: siteOf(row) })),
      proven: {},
      eventTypes: rows.flatMap((row) => row.plugin.events.map(({ type }) => type))
    }
  })
