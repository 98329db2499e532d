import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { PluginCatalog } from "../../services/PluginCatalog.js"
import type * as Preset from "../../services/Preset.js"
import { PresetError, Presets, rowsOf } from "../../services/Presets.js"
import type { Notices } from "../../services/Notices.js"
import type { Settings } from "../../services/Settings.js"

export interface Options {
  /** Presets written in TypeScript. They come before any folder's. */
  readonly presets?: ReadonlyArray<Preset.Any> | undefined
  /** Folders of YAML presets. The first that has an id wins, and the shipped presets come last. */
  readonly presetRoots?: ReadonlyArray<string> | undefined
}

export const layer = ({
  presets = []
}: Options): Layer.Layer<Presets, PresetError, PluginCatalog | Settings | Notices> =>
  Layer.succeed(Presets, {
    list: Effect.succeed(presets.map(({ id, name, description, order }) => ({ id, name, description, order }))),
    resolve: (id) => {
      const preset = presets.find((candidate) => candidate.id === id)
      if (preset === undefined) return new PresetError({ reason: "not-found", preset: id, problems: ["not found."] })
      return Effect.succeed({ id, model: preset.model, revision: "", rows: Effect.succeed(rowsOf(preset.plugins)) })
    }
  })
