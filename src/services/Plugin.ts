import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { decodeOutside, describeParseError } from "./decoding.js"
import { notEffect4 } from "./effect/effect4.js"
import { Registry } from "./Registry.js"
import type { Tool } from "./Tool.js"

export interface ServiceKey {
  readonly key: string
}

/** A Layer whose types only the compiler-side checks of `Preset.make` care about. */
export type AnyLayer = Layer.Layer<never, unknown, unknown>

/** A plugin's Layers for one config. They are made anew for every mount and every session. */
export interface Parts {
  readonly standing: (() => AnyLayer) | undefined
  readonly session: (() => AnyLayer) | undefined
  /** What in the config has no effect. The mount and `bridle presets check` show these. */
  readonly warnings: ReadonlyArray<string>
}

/** The type parameters are what the standing part provides and requires, then the same for the session part. */
export interface Plugin<
  out Provides = never,
  out Needs = never,
  out SessionProvides = never,
  out SessionNeeds = never
> {
  readonly _tag: "Plugin"
  readonly name: string
  readonly needs: ReadonlyArray<ServiceKey>
  readonly provides: ReadonlyArray<ServiceKey>
  readonly events: ReadonlyArray<{ readonly type: string }>
  /** The config that it has in a TypeScript preset. */
  readonly config: unknown
  /** Runs no Layer. A `Left` says what is wrong with the config. */
  readonly configure: (config: unknown) => Either.Either<Parts, string>
  /** Never set: it carries the types. */
  readonly wiring?: {
    readonly provides: Provides
    readonly needs: Needs
    readonly sessionProvides: SessionProvides
    readonly sessionNeeds: SessionNeeds
  }
}

export type Any = Plugin<unknown, unknown, unknown, unknown>

export interface Configurable<
  Config,
  Provides = never,
  Needs = never,
  SessionProvides = never,
  SessionNeeds = never
> extends Plugin<Provides, Needs, SessionProvides, SessionNeeds> {
  /** This plugin with its config, as a YAML row would give it. */
  readonly with: (config: Config) => Plugin<Provides, Needs, SessionProvides, SessionNeeds>
}

/** What a plugin's `with` takes: `Plugin.ConfigOf<typeof Bash.plugin>`. */
export type ConfigOf<P> = P extends { readonly with: (config: infer Config) => unknown } ? Config : never

type Part<Config, Out, In> = Layer.Layer<Out, unknown, In> | ((config: Config) => Layer.Layer<Out, unknown, In>)

export interface Options<Config, Encoded, Provides, Needs, SessionProvides, SessionNeeds> {
  readonly name: string
  /** A row with no config is decoded as `{}`. */
  readonly config?: Schema.Schema<Config, Encoded>
  /** A sentence for each setting that is accepted but will have no effect. Unknown keys get one without this. */
  readonly warnings?: (config: Config) => ReadonlyArray<string>
  /** The plugin starts after those that provide these. One that asks for another as it starts is undone, and started again once that is there. */
  readonly needs?: ReadonlyArray<ServiceKey>
  /** Lets `bridle presets check` and the start order know what the Layers will provide. */
  readonly provides?: ReadonlyArray<ServiceKey>
  /** Its event types that are not `ignorable`. */
  readonly events?: ReadonlyArray<{ readonly type: string }>
  /** Built once per generation of the preset, and shared by its sessions. */
  readonly standing?: Part<Config, Provides, Needs>
  /** Built for each session, and closed with it. */
  readonly session?: Part<Config, SessionProvides, SessionNeeds>
}

const notUsed = (keys: ReadonlyArray<string>): Array<string> =>
  keys.length === 0 ? [] : [`config keys not used: ${keys.join(", ")}.`]

const unknownKeysOf = <Config, Encoded>(
  schema: Schema.Schema<Config, Encoded>,
  config: unknown
): ReadonlyArray<string> =>
  Either.match(decodeOutside(schema, { errors: "all", onExcessProperty: "error" })(config), {
    onRight: () => [],
    onLeft: (error) =>
      ParseResult.ArrayFormatter.formatErrorSync(error)
        .filter((issue) => issue._tag === "Unexpected")
        .map((issue) => issue.path.join("."))
  })

export function make<
  Config = unknown,
  Encoded = Config,
  Provides = never,
  Needs = never,
  SessionProvides = never,
  SessionNeeds = never
>(
  options: Options<Config, Encoded, Provides, Needs, SessionProvides, SessionNeeds>
): Configurable<Encoded, Provides, Needs, SessionProvides, SessionNeeds>
export function make(options: Options<unknown, unknown, never, unknown, never, unknown>): Configurable<unknown> {
  const schema = notEffect4(options.config, `"config" of plugin "${options.name}"`)
  const bind = (part: Part<unknown, never, unknown> | undefined, config: unknown): (() => AnyLayer) | undefined =>
    part && (() => notEffect4(typeof part === "function" ? part(config) : part, `A part of plugin "${options.name}"`))

  const plugin: Plugin = {
    _tag: "Plugin",
    name: options.name,
    needs: options.needs ?? [],
    provides: options.provides ?? [],
    events: options.events ?? [],
    config: undefined,
    configure: (given) => {
      const input = given ?? {}
      return Either.mapBoth(decodeOutside(schema ?? Schema.Unknown, { errors: "all" })(input), {
        onLeft: describeParseError,
        onRight: (config) => ({
          standing: bind(options.standing, config),
          session: bind(options.session, config),
          warnings: [
            ...notUsed(schema ? unknownKeysOf(schema, input) : Predicate.isRecord(input) ? Object.keys(input) : []),
            ...(options.warnings?.(config) ?? [])
          ]
        })
      })
    }
  }
  return { ...plugin, with: (config) => ({ ...plugin, config }) }
}

/** By shape, since a plugin module may have loaded its own copy of Bridle. */
export const isPlugin = (value: unknown): value is Any =>
  Predicate.isTagged(value, "Plugin") && Predicate.hasProperty(value, "configure")

const fromTools = (tools: ReadonlyArray<Tool<unknown>>): Any =>
  make({
    name: tools.map(({ spec }) => spec.name).join(", "),
    needs: tools.flatMap(({ needs }) => needs),
    standing: Layer.scopedDiscard(Effect.forEach(tools, (tool) => Registry.tool(tool)))
  })

/** A tool listed in a preset stands for the plugin that registers it. */
export const fromPart = (part: Any | Tool<unknown>): Any => (part._tag === "Plugin" ? part : fromTools([part]))

/** Neighbouring tools that wait for nothing share one plugin, since each Layer takes time to build. */
export const fromParts = (parts: ReadonlyArray<Any | Tool<unknown>>): Array<Any> => {
  const groups: Array<Any | Array<Tool<unknown>>> = []
  for (const part of parts) {
    const last = groups.at(-1)
    if (part._tag === "Plugin" || part.needs.length > 0) groups.push(fromPart(part))
    else if (Array.isArray(last)) last.push(part)
    else groups.push([part])
  }
  return groups.map((group) => (Array.isArray(group) ? fromTools(group) : group))
}
