import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"
import * as Runtime from "effect/Runtime"
import type * as Scope from "effect/Scope"
import { printable } from "../../layers/shared/text/printable.js"

const spellOut = (_: string, value: unknown): unknown =>
  typeof value === "string" || typeof value === "bigint" ? printable(String(value)) : value

const write = (entry: object): void => void process.stderr.write(`${JSON.stringify(entry, spellOut)}\n`)

/** One flat JSON object for each entry, on standard error: `time`, `level`, `message`, then the entry's own fields. */
export const jsonLogger: Logger.Logger<unknown, void> = Logger.make(({ date, logLevel, message, annotations, cause }) =>
  write({
    time: date.toISOString(),
    level: logLevel.label.toLowerCase(),
    message: [message].flat().map(String).join(" "),
    ...Object.fromEntries(annotations),
    ...(!Cause.isEmpty(cause) && { cause: Cause.pretty(cause) })
  })
)

/** Until the scope closes, all that is logged is such an entry, Node's own warnings included. */
export const logAsJson: Effect.Effect<void, never, Scope.Scope> = Effect.gen(function* () {
  yield* Effect.locallyScoped(FiberRef.currentLoggers, HashSet.make(jsonLogger, Logger.tracerLogger))
  const run = Runtime.runFork(yield* Effect.runtime())
  const printers = process.listeners("warning")
  const log = ({ name, message }: Error): void => void run(Effect.logWarning(`${name}: ${message}`))
  process.removeAllListeners("warning").on("warning", log)
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      process.off("warning", log)
      for (const printer of printers) process.on("warning", printer)
    })
  )
})
