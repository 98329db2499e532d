import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { ExitStatus, ShellProcess } from "../../../services/Shell.js"
import { forEachText, withoutEscapes } from "../../shared/process/commands.js"

export interface CommandEnd extends ExitStatus {
  /** The command took the shell with it, as `exit` does. */
  readonly shellEnded: boolean
  /** The folder that the next command starts in. */
  readonly cwd?: string | undefined
}

/** A bash that reads one command after another. */
export interface LongShell extends Pick<ShellProcess, "review" | "attend"> {
  readonly hasEnded: () => boolean
  /** One at a time. After an interruption the shell is in the middle of a command, and must be closed. */
  readonly run: (
    command: string,
    onOutput: (text: string) => void,
    onRaw?: (text: string) => void
  ) => Effect.Effect<CommandEnd>
}

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`

/** The most that is kept of what background processes write between two commands. */
const idleChars = 16_000

/** `child` is a bash that reads its script from standard input. */
export const makeLongShell = (child: ShellProcess): Effect.Effect<LongShell, never, Scope.Scope> =>
  Effect.gen(function* () {
    const nonce = crypto.randomUUID()
    // The marker of a command's end. The script builds it from pieces, so `set -v` cannot print it early.
    const ending = new RegExp(`${nonce}:done:(\\d+):([^\\0]*)\\0`)
    const held = nonce.length + 16
    let pending = ""
    let ended = false
    let current: { readonly onOutput: (text: string) => void; readonly end: Deferred.Deferred<CommandEnd> } | undefined

    const finish = (output: string, end: CommandEnd): void => {
      const running = current
      current = undefined
      running?.onOutput(output)
      if (running !== undefined) Deferred.unsafeDone(running.end, Effect.succeed(end))
    }
    const take = (text: string): void => {
      pending += text
      const found = ending.exec(pending)
      if (current === undefined) pending = pending.slice(-idleChars)
      else if (found !== null) {
        const output = pending.slice(0, found.index)
        pending = pending.slice(found.index + found[0].length)
        finish(output, { code: Number(found[1]), signal: null, shellEnded: false, cwd: found[2] })
      } else {
        // Hold back the tail, which may be the start of the marker, and never split a surrogate pair.
        const begun = pending.indexOf(`${nonce}:done:`)
        const ready = pending.slice(0, begun === -1 ? -held : begun).replace(/[\ud800-\udbff]$/, "")
        current.onOutput(ready)
        pending = pending.slice(ready.length)
      }
    }

    const reading = yield* Effect.forkScoped(forEachText(Stream.merge(child.stdout, child.stderr), take))
    const over = yield* Effect.gen(function* () {
      const status = yield* child.exit
      ended = true
      yield* child.stop
      yield* Effect.timeoutOption(Fiber.join(reading), "2 seconds")
      return status
    }).pipe(Effect.forkScoped)
    yield* Effect.addFinalizer(() => Effect.sync(() => (ended = true)))
    // The marker has a descriptor of its own, in case a command redirects the shell's output for good.
    yield* child.write("exec 2>&1 97>&1\n")

    return {
      hasEnded: () => ended,
      review: child.review,
      attend: child.attend,
      run: Effect.fnUntraced(function* (command, onOutput, onRaw) {
        const end = yield* Deferred.make<CommandEnd>()
        current = { onOutput: withoutEscapes(onOutput, onRaw), end }
        const report = `{ builtin printf '%s:done:%d:%s\\0' ${nonce} "$?" "\${PWD-}" >&97; } 2>/dev/null`
        // After a syntax error in eval, bash 5.2 misreads the first word of the next line, so that line is empty.
        yield* child.write(`eval -- ${quoted(command)} </dev/null 97>&-\n\n${report}\n`)
        const died = Effect.map(Effect.flatten(Fiber.await(over)), (status) =>
          finish(pending, { ...status, shellEnded: true })
        )
        return yield* Effect.race(Deferred.await(end), Effect.zipRight(died, Deferred.await(end)))
      })
    }
  })
