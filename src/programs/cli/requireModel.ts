import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import { type PresetError, Presets } from "../../services/Presets.js"
import { Settings } from "../../services/Settings.js"
import { noModelHelp } from "./models.js"
import type { Setup } from "./setup.js"

/**
 * Fails if no model is set. Call it before a new session is stored, so that a run that cannot work leaves none behind.
 */
export const requireModel = ({ model }: Setup): Effect.Effect<void, ConfigError | PresetError, Presets | Settings> =>
  Effect.gen(function* () {
    if (model !== undefined) return
    const preset = yield* (yield* Presets).resolve((yield* Settings).preset)
    if (preset.model === undefined) return yield* new ConfigError({ problem: noModelHelp })
  })
