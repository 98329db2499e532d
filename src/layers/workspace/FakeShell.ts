import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { Settings } from "../../services/Settings.js"
import { type ExitStatus, type SandboxStatus, Shell, type ShellError, type SpawnRequest } from "../../services/Shell.js"
import { awaited, type Eventual } from "../shared/effect/awaited.js"
import * as Policy from "./Policy.js"

/** A string is the standard output of a process that succeeds. */
export type Reply =
  | string
  | {
      readonly stdout?: string
      readonly stderr?: string
      /** `never` keeps the process running until it is ended. */
      readonly exitCode?: number | "never"
    }

export interface Spawned extends SpawnRequest {
  /** The last argument, which for the `bash` tool is the command line. */
  readonly command: string
  /** What was written to it so far. */
  readonly input: string
  readonly running: boolean
}

export interface FakeShell {
  readonly layer: Layer.Layer<Shell, never, Settings>
  readonly spawned: ReadonlyArray<Spawned>
}

/** Runs nothing, and answers each process from `reply`. The file tools still use real files, under the real limits. */
export const make = (
  reply: Reply | ((request: Spawned) => Eventual<Reply, ShellError>) = "",
  sandbox: SandboxStatus = { usable: true, backend: "fake" }
): FakeShell => {
  const spawned: Array<Spawned> = []

  const spawn = Effect.fnUntraced(function* (request: SpawnRequest) {
    const record = { ...request, command: request.argv.at(-1) ?? "", input: "", running: false }
    const pid = spawned.push(record)
    const given = typeof reply === "function" ? reply(record) : reply
    const answer = yield* awaited<Reply, ShellError>(given)
    const { stdout = "", stderr = "", exitCode = 0 } = typeof answer === "string" ? { stdout: answer } : answer

    const exited = yield* Deferred.make<ExitStatus>()
    const end = (status: ExitStatus): Effect.Effect<void> =>
      Effect.map(Deferred.succeed(exited, status), () => void (record.running = false))
    const stop = end({ code: null, signal: "SIGTERM" })
    record.running = true
    yield* Effect.addFinalizer(() => stop)
    if (exitCode !== "never") yield* end({ code: exitCode, signal: null })

    const output = (text: string): Stream.Stream<Uint8Array> =>
      Stream.concat(Stream.encodeText(Stream.make(text)), Stream.execute(Deferred.await(exited)))
    return {
      pid,
      stop,
      stdout: output(stdout),
      stderr: output(stderr),
      write: (input: string | Uint8Array) => Effect.sync(() => void (record.input += Buffer.from(input).toString())),
      endInput: Effect.void,
      exit: Deferred.await(exited)
    }
  })

  const layer = Layer.effect(
    Shell,
    Effect.map(Settings, (settings) =>
      Shell.of({
        spawn,
        locate: (path, confinement) =>
          Effect.map(Policy.make(confinement, settings, process.platform, { path }), (policy) =>
            Policy.locate(policy, confinement.workspace, path)
          ),
        probe: Effect.succeed(sandbox)
      })
    )
  )
  return { layer, spawned }
}
