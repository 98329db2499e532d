import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type * as Plugin from "./Plugin.js"
import type { Any, Metadata } from "./Preset.js"

/** Stands for a preset's id where the plugins are the host's own. */
export const hostId = "(host)"

export class PresetError extends Data.TaggedError("PresetError")<{
  /** `locked`: the session is no longer blank. */
  readonly reason: "not-found" | "invalid" | "locked"
  readonly preset: string
  readonly problems: ReadonlyArray<string>
}> {
  override get message(): string {
    const separator = this.problems.length > 1 ? "\n  " : " "
    const owner = this.preset === hostId ? "The host's plugins" : `Preset "${this.preset}"`
    return `${owner}:${separator}${this.problems.join(separator)}`
  }
}

/** An enabled plugin row, with its groups flattened away. */
export interface Row {
  /** How messages name it, such as `agent.cordis.yml:12: shell (tool-bash)`. */
  readonly label: string
  readonly plugin: Plugin.Any
  readonly config: unknown
  /** Names of more services to wait for. */
  readonly inject: ReadonlyArray<string>
  /** The realm that each isolated service name belongs to for this row. */
  readonly realms: Readonly<Record<string, string>>
  /** True for YAML rows, which may provide only services that they isolate. */
  readonly mustIsolate: boolean
  /** The folder of the file that it is written in. */
  readonly directory: string | undefined
}

export interface PresetInfo extends Metadata {
  readonly id: string
  /** Absent for a preset written in TypeScript. */
  readonly path?: string | undefined
  /** Why it cannot be mounted, if that shows without running any code. */
  readonly broken?: string | undefined
}

export interface ResolvedPreset extends PresetInfo {
  /** Differs whenever the preset's files do. A new revision is mounted as a new generation. */
  readonly revision: string
  /** Its own folder, then those of the presets that it extends. */
  readonly folders?: ReadonlyArray<string> | undefined
  /** Imports the plugins' modules. Runs once per generation. */
  readonly rows: Effect.Effect<ReadonlyArray<Row>, PresetError>
}

/** A row to write to a preset. */
export interface NewRow {
  /** It takes the place of the preset's row with this id. */
  readonly id: string
  readonly name: string
  readonly config: Readonly<Record<string, unknown>>
  /** JavaScript sources. Each is written to a file, whose path the config gets under the same key. */
  readonly files: Readonly<Record<string, string>>
  /** What the preset extends if there is none of its name yet. */
  readonly base: string
}

export interface AddedRow {
  readonly folder: string
  readonly replaced: boolean
  /** What the preset extends, if it had to be made. */
  readonly extended?: string | undefined
}

export interface PresetsService {
  /** Writes to a preset of the person's own. Call it only on their explicit command. */
  readonly addRow?: ((preset: string, row: NewRow) => Effect.Effect<AddedRow, PresetError>) | undefined
  readonly list: Effect.Effect<ReadonlyArray<PresetInfo>, PresetError>
  /** The preset as it is now. */
  readonly resolve: (id: string) => Effect.Effect<ResolvedPreset, PresetError>
  /**
   * For a session that is given a preset's object: how to run it, or `undefined` if this very object is what its id
   * resolves to. A roster without this member is asked by id first.
   */
  readonly unlisted?: ((preset: Any) => ResolvedPreset | undefined) | undefined
}

/** The host's roster of presets. */
export class Presets extends Context.Tag("bridle/host/Presets")<Presets, PresetsService>() {}

/** The rows of plugins that are listed in TypeScript. */
export const rowsOf = (plugins: ReadonlyArray<Plugin.Any>): ReadonlyArray<Row> =>
  plugins.map((plugin) => ({
    label: plugin.name,
    plugin,
    config: plugin.config,
    inject: [],
    realms: {},
    mustIsolate: false,
    directory: undefined
  }))

/** For a `Presets` service of your own. Change `revision` whenever the preset changes, and new sessions get the change. */
export const toResolved = ({ id, name, description, order, model, plugins }: Any, revision = ""): ResolvedPreset => ({
  id,
  name,
  description,
  order,
  model,
  revision,
  rows: Effect.succeed(rowsOf(plugins))
})
