import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import type { Readable } from "node:stream"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { Settings } from "../../services/Settings.js"
import { type ExitStatus, Shell, ShellError, type ShellProcess, type SpawnRequest } from "../../services/Shell.js"
import { childEnvironment } from "../shared/childEnvironment.js"

const signalGroup = (pid: number, signal: NodeJS.Signals): Effect.Effect<void> =>
  Effect.ignore(Effect.try(() => process.kill(-pid, signal)))

const bytesOf = (readable: Readable): Stream.Stream<Uint8Array> =>
  Stream.fromAsyncIterable<Uint8Array, void>(readable, () => {}).pipe(Stream.catchAll(() => Stream.empty))

export const layer: Layer.Layer<Shell, never, Settings> = Layer.effect(
  Shell,
  Effect.map(Settings, ({ secretEnv }) => ({
    spawn: ({ argv: [program, ...args], cwd, env, passEnv = [], confinement }: SpawnRequest) =>
      Effect.gen(function* () {
        if (confinement !== "none" && confinement.mode !== "danger-full-access") {
          return yield* new ShellError({ code: "SANDBOX_UNAVAILABLE", message: "There is no sandbox." })
        }
        const exited = yield* Deferred.make<ExitStatus>()
        const start = Effect.async<{ child: ChildProcessWithoutNullStreams; pid: number }, ShellError>((resume) => {
          const child = spawn(program, args, {
            cwd,
            detached: true,
            env: { ...childEnvironment(process.env, secretEnv, passEnv), ...env }
          })
          child.stdin.on("error", () => {})
          child.once("exit", (code, signal) => Deferred.unsafeDone(exited, Effect.succeed({ code, signal })))
          child.on("error", (cause) => resume(new ShellError({ code: "SPAWN_FAILED", message: cause.message, cause })))
          if (child.pid !== undefined) resume(Effect.succeed({ child, pid: child.pid }))
        })
        const { child, pid } = yield* Effect.acquireRelease(start, (started) =>
          signalGroup(started.pid, "SIGTERM").pipe(
            Effect.zipRight(Effect.timeoutOption(Effect.interruptible(Deferred.await(exited)), "2 seconds")),
            Effect.ensuring(Effect.zipRight(signalGroup(started.pid, "SIGKILL"), Deferred.await(exited)))
          )
        )
        return {
          pid,
          stdout: bytesOf(child.stdout),
          stderr: bytesOf(child.stderr),
          write: (input) => Effect.async<void>((resume) => void child.stdin.write(input, () => resume(Effect.void))),
          endInput: Effect.sync(() => void child.stdin.end()),
          exit: Deferred.await(exited)
        } satisfies ShellProcess
      })
  }))
)
