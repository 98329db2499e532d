import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as LogLevel from "effect/LogLevel"

class Logging extends Context.Reference<Logging>()("bridle/webhooks/Logging", { defaultValue: () => false }) {}

/** Logs requests and deliveries at their own levels. Without it, they are all at debug level. */
export const layerLogging: Layer.Layer<never> = Layer.succeed(Logging, true)

/** `fields` never hold a secret, a signature or a payload. */
export const log = (
  level: "Info" | "Warning",
  message: string,
  fields: Readonly<Record<string, string | number | undefined>>
): Effect.Effect<void> =>
  Effect.flatMap(Logging, (on) =>
    Effect.annotateLogs(Effect.logWithLevel(LogLevel.fromLiteral(on ? level : "Debug"), message), fields)
  )
