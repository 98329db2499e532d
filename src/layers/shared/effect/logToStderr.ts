import { Console as NodeConsole } from "node:console"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"

/**
 * Effect's own loggers print to standard output, which may carry a program's answer or a protocol. Around a log call,
 * this sends what they print to standard error. Other loggers, and a `Console` of the program's, are left alone.
 */
export const logToStderr = (log: Effect.Effect<void>): Effect.Effect<void> =>
  Console.consoleWith((current) =>
    current.unsafe === globalThis.console
      ? Console.withConsole(log, { ...current, unsafe: new NodeConsole(process.stderr) })
      : log
  )
