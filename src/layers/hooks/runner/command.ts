import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { type HookAction, type HookExit, HookFailure } from "../../../services/HookRunner.js"
import { Settings } from "../../../services/Settings.js"
import { Shell, type ShellProcess } from "../../../services/Shell.js"
import { HookOutput, tooLong } from "./HookOutput.js"

type Command = Extract<HookAction, { readonly type: "command" }>

/**
 * Time to read a hook's last output. Two sleeps, so that the pipes are polled in between even if the event loop stalls.
 */
const drainTime = Effect.zipRight(Effect.sleep("100 millis"), Effect.sleep("100 millis"))

const groupLives = (pid: number): Effect.Effect<boolean> => Effect.isSuccess(Effect.try(() => process.kill(-pid, 0)))

const converse = Effect.fnUntraced(function* (
  child: ShellProcess,
  stdin: string,
  onFirstLine: (line: string) => void
): Effect.fn.Return<HookExit, HookFailure, Settings | Scope.Scope> {
  const limit = (yield* Settings).limits.hookOutputBytes
  const overflow = yield* Deferred.make<void>()
  const [stdout, stderr] = [new HookOutput(limit, onFirstLine), new HookOutput(limit)]
  const read = (stream: Stream.Stream<Uint8Array>, into: HookOutput): Effect.Effect<void> =>
    Stream.runForEach(stream, (bytes) => (into.add(bytes) ? Effect.void : Deferred.succeed(overflow, undefined)))

  const reading = yield* Effect.forkScoped(
    Effect.zip(read(child.stdout, stdout), read(child.stderr, stderr), { concurrent: true })
  )
  yield* Effect.forkScoped(Effect.zipRight(child.write(stdin), child.endInput))

  // Wait a second after too much output, since the hook may be about to exit with a block.
  const refuse = Effect.zipRight(Deferred.await(overflow), Effect.delay(tooLong(limit), "1 second"))
  const { code, signal } = yield* Effect.raceFirst(child.exit, refuse)
  yield* Effect.raceFirst(Fiber.await(reading), drainTime)
  if (code === null) return yield* new HookFailure({ message: `was ended by ${signal}` })
  const exit = { code, stdout: stdout.text(), stderr: stderr.text() }
  return stdout.overflowed || stderr.overflowed ? yield* tooLong(limit, exit) : exit
})

/** Ends when the command does, whoever still holds its pipes. Its children live on until the Scope closes. */
export const runCommand = (
  { argv, cwd, env, stdin }: Command,
  onFirstLine: (line: string) => void
): Effect.Effect<HookExit, HookFailure, Shell | Settings | Scope.Scope> =>
  Effect.gen(function* () {
    const shell = yield* Shell
    const passEnv = (yield* Settings).passEnv.hooks
    const scope = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const close = Scope.close(scope, Exit.void)

    const [pid, exit] = yield* shell.spawn({ argv, cwd, env, passEnv, confinement: "none" }).pipe(
      Effect.mapError(({ message }) => new HookFailure({ message: `could not start: ${message}` })),
      Effect.flatMap((child) => Effect.map(converse(child, stdin, onFirstLine), (exit) => [child.pid, exit] as const)),
      Scope.extend(scope),
      Effect.onError(() => close)
    )

    // Closed as soon as the group is empty, so that its id is not signalled once another process has it.
    const emptied = Effect.repeat(groupLives(pid), { schedule: Schedule.spaced("2 seconds"), while: (lives) => lives })
    yield* (yield* groupLives(pid)) ? Effect.forkScoped(Effect.zipRight(emptied, close)) : close
    return exit
  })
