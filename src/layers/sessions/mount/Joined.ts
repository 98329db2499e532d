import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { contextOf, servicesIn } from "../../../services/effect/serviceMap.js"
import type { PermissionsService } from "../../../services/Permissions.js"
import type { PresetError } from "../../../services/Presets.js"
import { Registry } from "../../../services/Registry.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { buildPart, invalid, type Mount, type MountedRow } from "./Mount.js"
import { entriesIn, type Provided } from "./Realms.js"
import { Registrations, type Site, SiteRegistry } from "./Registrations.js"
import { type TooEarly, unmetNeeds } from "./startOrder.js"

export interface JoinOptions {
  readonly scope: Scope.CloseableScope
  readonly permissions: PermissionsService
  /** Makes a new map of the services beneath the mount's own: the host's and the session's. */
  readonly outer: () => Map<string, unknown>
}

/** One session's share of a mount: what its session parts provide and register. */
export class Joined<M extends Mount = Mount> {
  readonly registrations = new Registrations()
  readonly #provided: Array<Provided> = []
  #contexts: Map<Site, Context.Context<unknown>> | undefined

  constructor(
    readonly mount: M,
    readonly options: JoinOptions
  ) {}

  /** What a plugin with these realms sees. */
  services(realms: Site["realms"]): Map<string, unknown> {
    const services = this.options.outer()
    for (const entry of entriesIn(realms, this.mount.provided.concat(this.#provided))) services.set(...entry)
    return services
  }

  /** What a handler registered at `site` runs with in this session. */
  contextFor(site: Site): Context.Context<unknown> {
    const context = this.#contexts?.get(site) ?? this.#makeContext(site)
    ;(this.#contexts ??= new Map()).set(site, context)
    return context
  }

  #makeContext(site: Site): Context.Context<unknown> {
    const services = this.services(site.realms)
    services.set(Registry.key, new SiteRegistry(this.registrations, site, this.options.permissions))
    services.set(Scope.Scope.key, this.options.scope)
    return contextOf(services)
  }

  /** Builds the session parts. The first session finds an order in which they can start, and later ones reuse it. */
  start(): Effect.Effect<void, PresetError> {
    const into = { provided: this.#provided, scope: this.options.scope, perSession: [] }
    const { proven, sessionRows } = this.mount
    if (sessionRows.length === 0) return Effect.void
    return Effect.gen(this, function* () {
      const mayWait = proven.order === undefined
      const waiting = new Map<MountedRow, TooEarly | undefined>(
        (proven.order ?? sessionRows).map((row) => [row, undefined])
      )
      const order: Array<MountedRow> = []
      const isProvided = ({ missing }: TooEarly): boolean => this.#provided.some(({ key }) => key === missing)
      while (waiting.size > 0) {
        const [row] = [...waiting].find(([, early]) => early === undefined || isProvided(early)) ?? []
        if (row === undefined) return yield* Effect.fail([...waiting.values()][0]?.problem ?? "")
        const context = this.#makeContext(row.site)
        const unmet = unmetNeeds(row, [...servicesIn(context).keys(), ToolCall.key])
        if (unmet.length > 0) {
          const problem = `${row.label}: waiting for ${unmet.join(", ")}, which the session was not given.`
          const missing = row.plugin.needs.find(({ key }) => key !== ToolCall.key && !servicesIn(context).has(key))?.key
          if (!mayWait || missing === undefined || isProvided({ missing, problem })) return yield* Effect.fail(problem)
          waiting.set(row, { missing, problem })
          continue
        }
        const layer = row.parts.session
        const built = layer ? yield* buildPart({ row, phase: "session", layer }, into, context, mayWait) : []
        this.#contexts = undefined
        if ("missing" in built) {
          if (isProvided(built)) return yield* Effect.fail(built.problem)
          waiting.set(row, built)
          continue
        }
        waiting.delete(row)
        order.push(row)
      }
      proven.order ??= order
    }).pipe(Effect.mapError((problem) => invalid(this.mount.id, [problem])))
  }
}
