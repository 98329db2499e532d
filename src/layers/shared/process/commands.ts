import { stripVTControlCharacters } from "node:util"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import type { BashValue } from "../../../services/BuiltInTools.js"
import { Session } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import type { Confinement, ExitStatus, ShellProcess, SpawnRequest } from "../../../services/Shell.js"
import type { Rendered } from "../../../services/Tool.js"

export const defaultMaxSavedBytes: number = 256 * 1024 * 1024

/**
 * Nobody is at a terminal, so nothing may wait for one. `TERM` is not `dumb`: Node's readline then ignores cursor keys,
 * and tests that pass for the person fail.
 */
const unattended = { TERM: "xterm", PAGER: "cat", GIT_PAGER: "cat", GIT_EDITOR: "true", GIT_TERMINAL_PROMPT: "0" }

/** With `--norc`: bash takes a socket on its input for a remote login, and would read secrets back in from ~/.bashrc. */
export const bashRequest = (
  args: ReadonlyArray<string>,
  cwd: string,
  confinement: Confinement
): Effect.Effect<SpawnRequest, never, Session | Settings> =>
  Effect.zipWith(Session, Settings, ({ shellEnv }, { passEnv }) => ({
    argv: ["bash", "--norc", ...args],
    cwd,
    env: { ...unattended, ...shellEnv },
    passEnv: passEnv.shell,
    confinement
  }))

export const forEachText = (bytes: Stream.Stream<Uint8Array>, use: (text: string) => void): Effect.Effect<void> =>
  Effect.suspend(() => {
    const decoder = new TextDecoder()
    return Stream.runForEach(bytes, (chunk) => Effect.sync(() => use(decoder.decode(chunk, { stream: true })))).pipe(
      Effect.andThen(() => use(decoder.decode()))
    )
  })

/** An escape sequence that has begun and not ended. */
// oxlint-disable-next-line no-control-regex
const unfinishedEscape = /\x1b(\[[0-9;:?]{0,64}|\][^\x07\x1b\n]{0,2048}\x1b?|[()])?$/

/** Drops colour codes and other terminal escapes, even one split between two pieces. `raw` gets the unfiltered text. */
export const withoutEscapes = (use: (text: string) => void, raw?: (text: string) => void): ((text: string) => void) => {
  let held = ""
  return (text) => {
    raw?.(text)
    const whole = held + text
    if (!whole.includes("\x1b")) return use(whole)
    held = unfinishedEscape.exec(whole)?.[0] ?? ""
    use(stripVTControlCharacters(whole.slice(0, whole.length - held.length)))
  }
}

/** Passes on a process's output until it exits or `until` succeeds, then ends whatever it left running. */
export const runToEnd = (
  child: ShellProcess,
  output: { readonly stdout: (text: string) => void; readonly stderr: (text: string) => void },
  until: Effect.Effect<unknown> = Effect.never
): Effect.Effect<ExitStatus & { readonly cut: boolean }> =>
  Effect.gen(function* () {
    const reading = yield* Effect.forkScoped(
      Effect.all([forEachText(child.stdout, output.stdout), forEachText(child.stderr, output.stderr)], {
        concurrency: 2
      })
    )
    yield* child.endInput
    const cut = yield* Effect.race(Effect.as(child.exit, false), Effect.as(until, true))
    yield* child.stop
    // With no sandbox, a daemon can leave the group and keep the pipes open for good.
    yield* Effect.timeoutOption(Fiber.join(reading), "2 seconds")
    return { ...(yield* child.exit), cut }
  }).pipe(Effect.scoped)

export const describeExit = ({ code, signal }: ExitStatus): string =>
  code === null ? `killed by signal: ${signal}` : `exit code: ${code}`

/** `notes` are the bracketed lines that follow the output. */
export type ProcessResult = BashValue & { readonly notes: ReadonlyArray<string> }

export const renderCommand = ({ stdout, stderr, notes, exitCode, timedOut, jobId }: ProcessResult): Rendered => {
  const parts = [stdout.trimEnd(), stderr.trim() === "" ? "" : `[stderr]\n${stderr.trimEnd()}`, ...notes]
  const content = parts.filter((part) => part !== "").join("\n") || "(no output)"
  if (jobId !== undefined) return { content, meta: { jobId } }
  const code = timedOut ? "TOOL_TIMEOUT" : exitCode === 0 ? undefined : "COMMAND_FAILED"
  return { content, isError: code !== undefined, code, meta: { exitCode } }
}
