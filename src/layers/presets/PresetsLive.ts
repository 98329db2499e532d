import * as path from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Notices } from "../../services/Notices.js"
import type { PluginCatalog } from "../../services/PluginCatalog.js"
import * as Preset from "../../services/Preset.js"
import { PresetError, type PresetInfo, Presets, type ResolvedPreset, rowsOf } from "../../services/Presets.js"
import type { Settings } from "../../services/Settings.js"
import { onFirstUse } from "../shared/effect/onFirstUse.js"
import type { Roster } from "./Roster.js"
import { idRule } from "./roots.js"

export interface Options {
  /** Presets written in TypeScript. They come before any folder's. */
  readonly presets?: ReadonlyArray<Preset.Any> | undefined
  /** Folders of YAML presets. The first that has an id wins, and the shipped presets come last. */
  readonly presetRoots?: ReadonlyArray<string> | undefined
  /**
   * The root, among `presetRoots`, that is the workspace's own. Its presets load only while the workspace is trusted.
   */
  readonly workspacePresetRoot?: string | undefined
}

type Requirements = PluginCatalog | Settings | Notices

/** A host that uses only TypeScript presets never loads the YAML reader. */
class LazyRoster extends Context.Tag("bridle/presets/LazyRoster")<LazyRoster, Effect.Effect<Roster>>() {}

const lazyRoster = (
  roots: ReadonlyArray<string>,
  reserved: ReadonlyArray<string>,
  workspaceRoot: string | undefined
): Layer.Layer<LazyRoster, never, Requirements> =>
  onFirstUse(
    LazyRoster,
    async () =>
      Layer.effect(
        LazyRoster,
        Effect.map((await import("./Roster.js")).make(roots, reserved, workspaceRoot), Effect.succeed)
      ),
    Effect.flatten
  )

const infoOf = ({ id, name, description, order, model }: Preset.Any): PresetInfo => ({
  id,
  name,
  description,
  order,
  model
})

export const layer = ({
  presets = [],
  presetRoots = [],
  workspacePresetRoot
}: Options): Layer.Layer<Presets, PresetError, Requirements> => {
  const roots = presetRoots.map((root) => path.resolve(root))
  const make = Effect.gen(function* () {
    const roster = yield* LazyRoster
    const byId = new Map<string, Preset.Any>()
    for (const preset of presets) {
      const refuse = (problem: string): PresetError =>
        new PresetError({ reason: "invalid", preset: preset.id, problems: [problem] })
      if (!Preset.isId(preset.id)) return yield* refuse(`That is not a preset id. ${idRule}`)
      if (byId.has(preset.id)) return yield* refuse("Two of the host's presets have this id. Rename one.")
      byId.set(preset.id, preset)
    }
    const protection = roots.length === 0 ? Effect.succeed([]) : Effect.flatMap(roster, (found) => found.protection())

    const resolved = (preset: Preset.Any): ResolvedPreset => {
      const rows = Effect.map(protection, (first) => [...first, ...rowsOf(preset.plugins)])
      return { ...infoOf(preset), revision: "", rows }
    }

    return Presets.of({
      unlisted: (preset) => (byId.get(preset.id) === preset ? undefined : resolved(preset)),
      addRow: (id, row) => Effect.flatMap(roster, ({ addRow }) => addRow(id, row)),
      list: Effect.flatMap(roster, ({ list }) => Effect.map(list, (found) => [...presets.map(infoOf), ...found])),
      resolve: (id) => {
        const preset = byId.get(id)
        if (preset === undefined) return Effect.flatMap(roster, ({ resolve }) => resolve(id))
        return Effect.succeed(resolved(preset))
      }
    })
  })
  const ids = presets.map(({ id }) => id)
  return Layer.provide(
    Layer.effect(Presets, make),
    lazyRoster(roots, ids, workspacePresetRoot && path.resolve(workspacePresetRoot))
  )
}
