import * as Layer from "effect/Layer"
import * as PresetsLive from "../layers/presets/PresetsLive.js"
import * as Catalog from "../programs/host/catalog.js"
import type { Notices } from "../services/Notices.js"
import type * as Preset from "../services/Preset.js"
import type { PresetError, Presets } from "../services/Presets.js"
import type { Settings } from "../services/Settings.js"

export interface Options {
  /** Presets written in TypeScript. They come before any folder's. */
  readonly presets?: ReadonlyArray<Preset.Any> | undefined
  /** Folders of YAML presets. The first that has an id wins, and the shipped presets come last. */
  readonly presetRoots?: ReadonlyArray<string> | undefined
}

/** The given presets, and the shipped ones. Unlike `Host.layer`, it does not demand the services that they need. */
export const layer = (options: Options = {}): Layer.Layer<Presets, PresetError, Settings | Notices> =>
  Layer.provide(PresetsLive.layer(options), Catalog.layer)
