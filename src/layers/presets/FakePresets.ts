import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { HostService } from "../../services/Lifetime.js"
import type * as Preset from "../../services/Preset.js"
import { PresetError, Presets, toResolved } from "../../services/Presets.js"

/** `Needs` are the services of your own that the presets need. */
export interface FakePresets<Needs = never> {
  readonly layer: Layer.Layer<Presets, never, Needs>
  /** Adds a preset, or replaces the one with its id as an edit of its files would. Open sessions keep the old one. */
  readonly update: (preset: Preset.Preset<Needs | HostService, unknown>) => Effect.Effect<void>
}

/** These presets and no others, so one can stand in for `standard` or for any folder. No file is read. */
export const make = <P extends Preset.Any = never>(
  presets: ReadonlyArray<P> = []
): FakePresets<Exclude<Preset.NeedsOf<P>, HostService>> => {
  const byId = new Map(presets.map((preset) => [preset.id, toResolved(preset)]))
  let revisions = 0
  const layer = Layer.succeed(Presets, {
    list: Effect.sync(() => [...byId.values()].map(({ revision: _revision, rows: _rows, ...info }) => info)),
    resolve: (id) =>
      Effect.suspend(() => {
        const found = byId.get(id)
        const problems = [`There is no such preset. The fake has: ${[...byId.keys()].join(", ") || "none"}.`]
        return found ? Effect.succeed(found) : new PresetError({ reason: "not-found", preset: id, problems })
      })
  })
  return {
    layer,
    update: (preset) => Effect.sync(() => void byId.set(preset.id, toResolved(preset, `${++revisions}`)))
  }
}
