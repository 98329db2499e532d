import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Presets, type Row } from "../../../services/Presets.js"
import { Registry } from "../../../services/Registry.js"

/**
 * For a plugin that is listed in a preset's folder: the means to read that preset's rows as they are now, which
 * checks its trust again. It fails with what to tell the person.
 */
export const presetRows: Effect.Effect<Effect.Effect<ReadonlyArray<Row>, string> | undefined, never, Registry> =
  Effect.gen(function* () {
    const { preset, directory } = (yield* Registry).origin
    const presets = Option.getOrUndefined(yield* Effect.serviceOption(Presets))
    if (preset === undefined || directory === undefined || presets === undefined) return undefined
    return Effect.suspend(() => presets.resolve(preset)).pipe(
      Effect.flatMap(({ rows }) => rows),
      Effect.mapError(({ message }) => message)
    )
  })
