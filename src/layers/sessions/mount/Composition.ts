import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Tracer from "effect/Tracer"
import { contextOf, servicesIn } from "../../../services/effect/serviceMap.js"
import type { Command } from "../../../services/Command.js"
import type { PointInput, PointName, PointOutput } from "../../../services/ExtensionPoints.js"
import { isTurnKey } from "../../../services/Lifetime.js"
import type { ToolSpec } from "../../../services/Models.js"
import { withinServices } from "../../shared/effect/within.js"
import type { Generation } from "./Generations.js"
import type { Joined } from "./Joined.js"
import { type Assembled, type Entry, type Kind, listenerOf, Registrations, type Site } from "./Registrations.js"

export type BoundListener<Name extends PointName> = (
  input: PointInput<Name>
) => Effect.Effect<PointOutput<Name> | void, unknown>

/** The services that a handler takes from its caller: the span, and the turn's. */
export const takenFrom = (caller: Context.Context<never>): Map<string, unknown> => {
  const taken = new Map<string, unknown>()
  servicesIn(caller).forEach((service, key) => {
    if (key === Tracer.ParentSpan.key || isTurnKey(key)) taken.set(key, service)
  })
  return taken
}

const none: ReadonlyArray<never> = []

/** Indexes entries by name. If two share a name, the later wins, unless it is a fallback. */
const byName = <E extends Entry<Kind>>(entries: ReadonlyArray<E>, nameOf: (entry: E) => string): Map<string, E> => {
  const named = new Map<string, E>()
  for (const entry of entries) if (!(entry.fallback && named.has(nameOf(entry)))) named.set(nameOf(entry), entry)
  return named
}

const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0)

/** Merges one session's registrations. For the same name, the session's beats its preset's, which beats the host's. */
export class Composition {
  /** Registered through `session.registry`. It outlasts a change of preset. */
  readonly own = new Registrations()
  #preset: Joined<Generation>
  #assembled: Assembled | undefined

  constructor(
    readonly host: Joined,
    preset: Joined<Generation>,
    readonly parent: Composition | undefined
  ) {
    this.#preset = preset
  }

  get preset(): Joined<Generation> {
    return this.#preset
  }

  set preset(preset: Joined<Generation>) {
    this.#preset = preset
    this.#assembled = undefined
  }

  /** The registrations of each level, from the host's to the session's own. */
  #levels(): Array<Registrations> {
    const { host, preset } = this
    return [host.mount.registrations, host.registrations, preset.mount.registrations, preset.registrations, this.own]
  }

  /** The session-level registrations of the sessions that delegated to this one. */
  #ancestry(): Array<Registrations> {
    const { parent } = this
    return parent ? [...parent.#ancestry(), parent.host.registrations, parent.preset.registrations, parent.own] : []
  }

  #entries<K extends Kind>(kind: K, levels = this.#levels()): Array<Entry<K>> {
    return levels.flatMap((level) => level.entries(kind))
  }

  /** All values of one kind. A subagent also gets those of every session above it. */
  values<K extends "rules" | "sandboxPaths" | "shellEnv">(kind: K): Array<Entry<K>["value"]> {
    return this.#entries(kind, [...this.#ancestry(), ...this.#levels()]).map(({ value }) => value)
  }

  #stamp(): number {
    const { host, preset, parent } = this
    const standing = host.mount.registrations.version + preset.mount.registrations.version
    const session = host.registrations.version + preset.registrations.version + this.own.version
    return standing + session + (parent ? parent.#stamp() : 0)
  }

  #current(): Assembled {
    const stamp = this.#stamp()
    if (this.#assembled?.stamp !== stamp) this.#assembled = this.#sharedOrOwn(stamp)
    return this.#assembled
  }

  /** Sessions with no registrations of their own see the same tools and prompt, so they share one cached copy. */
  #sharedOrOwn(stamp: number): Assembled {
    const standing = this.preset.mount.registrations
    const plain = this.parent === undefined && stamp === this.host.mount.registrations.version + standing.version
    // Never shared if there is a tool filter, since that function may answer differently for another session.
    if (!plain || this.#entries("hideTools").length + this.#entries("unlistTools").length > 0)
      return this.#assemble(stamp)
    if (standing.assembled?.stamp !== stamp) standing.assembled = this.#assemble(stamp)
    return standing.assembled
  }

  #assemble(stamp: number): Assembled {
    const filters = this.#entries("hideTools", [...this.#ancestry(), ...this.#levels()])
    const offered = this.#entries("tool").filter(({ value }) => !filters.some((hides) => hides.value(value.spec.name)))
    const tools = byName(offered, ({ value }) => value.spec.name)

    const sections = [...byName(this.#entries("section"), ({ value }) => value.name).values()]
    const complete = sections.findLast(({ value }) => value.complete)
    sections.sort((a, b) => (a.value.order ?? 100) - (b.value.order ?? 100) || compareText(a.value.name, b.value.name))

    const inherited = this.#entries("listener", this.#ancestry()).filter(({ value }) => value.inherited)
    const ordered = [...this.#entries("listener"), ...inherited]
    ordered.sort((a, b) => Number(a.value.last ?? false) - Number(b.value.last ?? false))
    const listeners = new Map<PointName, Array<Entry<"listener">>>()
    for (const entry of ordered) listeners.set(entry.value.point, [...(listeners.get(entry.value.point) ?? []), entry])

    const unlisting = this.#entries("unlistTools")
    const listed = [...tools.values()].filter(({ value }) => !unlisting.some((omits) => omits.value(value.spec.name)))
    // Sorted, so that the order in which servers came up cannot change the request's prefix.
    const specs = listed.map(({ value }) => value.spec).sort((a, b) => compareText(a.name, b.name))
    return { stamp, tools, specs, sections: complete ? [complete] : sections, listeners }
  }

  /** The names of the tools that filters take away. */
  get hidden(): Array<string> {
    const { tools } = this.#current()
    return [...new Set(this.#entries("tool").map(({ value }) => value.spec.name))].filter((name) => !tools.has(name))
  }

  get specs(): ReadonlyArray<ToolSpec> {
    return this.#current().specs
  }

  tool(name: string): Entry<"tool"> | undefined {
    return this.#current().tools.get(name)
  }

  get commands(): ReadonlyMap<string, { readonly value: Command<unknown>; readonly site: Site }> {
    const sorted = this.#entries("command").sort((a, b) => compareText(a.value.name, b.value.name))
    return byName(sorted, ({ value }) => value.name)
  }

  listeners<Name extends PointName>(point: Name, only?: Site["level"] | "recheck"): ReadonlyArray<BoundListener<Name>> {
    const entries = this.#current().listeners.get(point)
    if (entries === undefined) return none
    const bind =
      (entry: Entry<"listener">): BoundListener<Name> =>
      (input) =>
        this.run(
          entry.site,
          Effect.suspend(() => listenerOf<Name>(entry)(input))
        )
    return entries
      .filter(({ site, value }) => only === undefined || (only === "recheck" ? value.recheck : site.level === only))
      .map(bind)
  }

  systemPrompt(): Effect.Effect<string> {
    const texts = this.#current().sections.map(({ value: { text }, site }) =>
      typeof text === "string" ? text : this.run(site, text)
    )
    const join = (parts: ReadonlyArray<string>): string => parts.filter((part) => part !== "").join("\n\n")
    if (texts.every((text) => typeof text === "string")) return Effect.succeed(join(texts))
    return Effect.map(
      Effect.forEach(texts, (text) => (typeof text === "string" ? Effect.succeed(text) : text)),
      join
    )
  }

  /** Runs a handler with its own site's services. */
  run<A, E>(
    site: Site,
    handler: Effect.Effect<A, E, unknown>,
    extra: ReadonlyArray<readonly [string, unknown]> = none
  ): Effect.Effect<A, E> {
    return withinServices(handler, (caller) => {
      const services = new Map(servicesIn((site.level === "host" ? this.host : this.preset).contextFor(site)))
      takenFrom(caller).forEach((service, key) => services.set(key, service))
      extra.forEach((entry) => services.set(...entry))
      return contextOf(services)
    })
  }
}
