import * as fs from "node:fs"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"

const signal = (target: number, name: NodeJS.Signals | 0): boolean => {
  try {
    return process.kill(target, name)
  } catch {
    return false
  }
}

/** A zombie is not running, and in a container with no init it stays for good. */
const isRunning = (pid: number): boolean => {
  try {
    return !/\) [ZX] [^)]*$/.test(fs.readFileSync(`/proc/${pid}/stat`, "latin1"))
  } catch {
    return false
  }
}

const waitWhile = (condition: () => boolean, mostMs: number): Effect.Effect<void> =>
  Effect.gen(function* () {
    for (let waited = 0; waited < mostMs && condition(); waited += 10) yield* Effect.sleep(10)
  }).pipe(Effect.withClock(Clock.make())) // Processes die in real time, whatever clock a test runs on.

const graceMs = 2_000

/** Sends TERM, then KILL to what is left. The other members get a short extra wait after their leader has exited. */
export const endGroup = (leader: number, leaderRuns: () => boolean): Effect.Effect<void> =>
  Effect.gen(function* () {
    if (!signal(-leader, "SIGTERM")) return
    yield* waitWhile(leaderRuns, graceMs)
    yield* waitWhile(() => signal(-leader, 0), 200)
    if (signal(-leader, "SIGKILL")) yield* waitWhile(() => signal(-leader, 0), 100)
  })

/** Ends a PID namespace. `init` is its first process: it leads the commands' group, and is the last to die. */
export const endNamespace = (init: number, commandRuns: () => boolean): Effect.Effect<void> =>
  Effect.gen(function* () {
    if (commandRuns()) {
      if (signal(-init, "SIGTERM")) yield* waitWhile(commandRuns, graceMs)
      signal(init, "SIGKILL")
    }
    yield* waitWhile(() => isRunning(init), graceMs)
  })
