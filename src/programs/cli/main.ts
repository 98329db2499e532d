import { constants } from "node:os"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import * as Logger from "effect/Logger"
import * as Option from "effect/Option"
import { describeCause } from "../../layers/shared/describeError.js"
import { exitCodeOf } from "./exitCode.js"
import { printError } from "./output.js"
import { decodeInput } from "./parsing/decode.js"
import type { Invocation } from "./parsing/scan.js"

const report = (cause: Cause.Cause<unknown>): Effect.Effect<number> =>
  Effect.as(
    printError(process.env["BRIDLE_DEBUG"] ? Cause.pretty(cause, { renderErrorCause: true }) : describeCause(cause)),
    exitCodeOf(Cause.squash(cause))
  )

/** Once the output has drained, whatever a plugin may have left running. */
const exit = (code: number): void =>
  void process.stdout.write("", () => process.stderr.write("", () => process.exit(code)))

/** Runs a command to its end. A signal interrupts it, so that it cleans up; a second signal ends the process. */
export const main = (invocation: Invocation): void => {
  const { load, runsUntilStopped } = invocation.command
  let signalCode: number | undefined

  const fiber = Effect.zip(decodeInput(invocation), Effect.promise(load)).pipe(
    Effect.flatMap(([input, handler]) => Effect.scoped(handler(input))),
    Effect.catchAllCause(report),
    Effect.provide(Logger.replace(Logger.defaultLogger, Logger.withConsoleError(Logger.logfmtLogger))),
    // A user's plugin brings its own copy of Effect, perhaps of another patch version.
    Effect.locally(FiberRef.versionMismatchErrorLogLevel, Option.none()),
    Effect.runFork
  )
  fiber.addObserver((result) => exit(signalCode ?? (result._tag === "Success" ? (result.value ?? 0) : 1)))

  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      const code = 128 + constants.signals[signal]
      if (signalCode !== undefined) process.exit(code)
      signalCode = runsUntilStopped && signal === "SIGTERM" ? 0 : code
      fiber.unsafeInterruptAsFork(FiberId.none)
    })
  }
}
