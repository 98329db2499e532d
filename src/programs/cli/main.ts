import { constants } from "node:os"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"
import * as Option from "effect/Option"
import { describeCause } from "../../layers/shared/text/describeError.js"
import { exitCodeOf } from "./exitCode.js"
import { printError } from "./output.js"
import type { CommandLine } from "./parsing/normalise.js"
import { parse } from "./parsing/parse.js"
import { root } from "./root.js"

const report = (cause: Cause.Cause<unknown>): Effect.Effect<number> =>
  Effect.as(
    printError(process.env["BRIDLE_DEBUG"] ? Cause.pretty(cause, { renderErrorCause: true }) : describeCause(cause)),
    exitCodeOf(Cause.squash(cause))
  )

/** Exits once the output has drained, even if a plugin has left something running. */
const exit = (code: number): void =>
  void process.stdout.write("", () => process.stderr.write("", () => process.exit(code)))

/** Runs a command to its end. A signal interrupts it, so that it cleans up; a second signal ends the process. */
export const main = (line: CommandLine): void => {
  let runsUntilStopped = false
  let signalCode: number | undefined

  const fiber = parse(root, line).pipe(
    Effect.flatMap((parsed) => {
      runsUntilStopped = parsed.runsUntilStopped
      return Effect.scoped(parsed.run)
    }),
    Effect.catchAllCause(report),
    Effect.locallyWith(FiberRef.currentLoggers, (loggers) =>
      loggers.pipe(HashSet.remove(Logger.defaultLogger), HashSet.add(Logger.withConsoleError(Logger.logfmtLogger)))
    ),
    // A user's plugin brings its own copy of Effect, perhaps of another patch version.
    Effect.locally(FiberRef.versionMismatchErrorLogLevel, Option.none()),
    Effect.runFork
  )
  fiber.addObserver((result) => exit(signalCode ?? (result._tag === "Success" ? (result.value ?? 0) : 1)))

  // Node ends by itself, with 0, once nothing is left that could wake the command.
  process.once("beforeExit", () => {
    if (fiber.unsafePoll() !== null) return
    process.stderr.write("error: The command is waiting for something that can never happen, perhaps in a plugin.\n")
    exit(signalCode ?? 1)
  })

  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      const code = 128 + constants.signals[signal]
      if (signalCode !== undefined) process.exit(code)
      signalCode = runsUntilStopped && signal === "SIGTERM" ? 0 : code
      fiber.unsafeInterruptAsFork(FiberId.none)
    })
  }
}
