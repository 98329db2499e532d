import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { projectRoot, put, tempFolder } from "../../support/files.js"
import { hasSandbox } from "../../support/tools.js"

/** Runs a command with 0, 1, 2… descriptors free, so that each step of its start is the one to fail. */
const program = (sandbox: string, workspace: string) => `
  import * as fs from "node:fs"
  import { Effect } from "effect"
  import { Bash, Host, Preset, Sessions } from "${projectRoot}/dist/index.js"
  import { ScriptedModel } from "${projectRoot}/dist/testing.js"
  const host = Host.layer({
    model: ScriptedModel.make([]), presets: [Preset.make("p", [Bash.plugin])],
    sandbox: "${sandbox}", workspace: "${workspace}"
  })
  await Effect.gen(function* () {
    const session = yield* Sessions.open()
    const run = Effect.map(session.callTool("bash", { command: "echo $((6 * 7))" }, { caller: "test" }), JSON.stringify)
    const count = () => fs.readdirSync("/dev/fd").length
    yield* run
    const [before, results] = [count(), []]
    for (let free = 0; free < 64 && !results.at(-1)?.includes('"42'); free++) {
      const held = []
      try { for (;;) held.push(fs.openSync("/dev/null", "r")) } catch {}
      for (const fd of held.splice(0, free)) fs.closeSync(fd)
      results.push(yield* run)
      for (const fd of held) fs.closeSync(fd)
    }
    yield* Effect.ignore(Effect.timeout(Effect.repeat(Effect.sleep(10), { until: () => count() <= before }), 3000))
    console.log(JSON.stringify({ left: Math.max(0, count() - before), results }))
  }).pipe(Effect.scoped, Effect.provide(host), Effect.runPromise)`

it.each(hasSandbox ? ["danger-full-access", "workspace-write"] : ["danger-full-access"])(
  "a command that runs out of descriptors under %s says so, and leaves none open",
  async (sandbox) => {
    const node = [process.execPath, "--input-type=module", "-e", program(sandbox, tempFolder())]
    const limited = ["-c", 'ulimit -n 2048; exec "$@"', "sh", ...node]
    const { left, results } = JSON.parse((await promisify(execFile)("sh", limited, { cwd: projectRoot })).stdout)
    expect(results.pop()).toContain('"42')
    expect(results.length).toBeGreaterThan(5)
    expect(results.filter((result) => !result.includes("EMFILE"))).toEqual([])
    expect(left).toBe(0)
  }
)

/** On a host that has loaded nothing yet: a turn with no descriptor free, a burst past the limit, and a turn alone. */
const coldHost = (home: string, workspace: string) => `
  import * as fs from "node:fs"
  import { Effect } from "effect"
  import { Host, Sessions } from "bridle"
  import { ScriptedModel } from "bridle/testing"
  const model = ScriptedModel.make(({ system }) => (system.includes("Use tabs.") ? "briefed" : "not briefed"))
  const prompt = (session) => Effect.map(session.prompt("Hello."), ({ text }) => text)
  const orCause = Effect.catchAllCause((cause) => Effect.succeed(/too many open files/.exec(cause)?.[0] ?? String(cause)))
  const turn = orCause(Effect.scoped(Effect.flatMap(Sessions.open(), prompt)))
  await Effect.gen(function* () {
    const held = []
    try { for (;;) held.push(fs.openSync("/dev/null", "r")) } catch {}
    const starved = yield* turn
    for (const fd of held) fs.closeSync(fd)
    const burst = yield* Effect.scoped(Effect.gen(function* () {
      const opened = yield* Effect.all(Array(300).fill(orCause(Sessions.open())), { concurrency: "unbounded" })
      return yield* Effect.forEach(opened, (each) => (each.id ? orCause(prompt(each)) : Effect.succeed(each)), { concurrency: "unbounded" })
    }))
    console.log(JSON.stringify({ starved, burst, alone: yield* turn }))
  }).pipe(Effect.provide(Host.layer({ model, home: "${home}", workspace: "${workspace}" })), Effect.runPromise)`

it("a host that runs out of descriptors refuses some sessions, briefs the rest in full, and recovers", async () => {
  const program = coldHost(tempFolder(), put(tempFolder(), { "AGENTS.md": "Use tabs." }))
  const limited = ["-c", 'ulimit -n 256; exec "$@"', "sh", process.execPath, "--input-type=module", "-e", program]
  const { starved, burst, alone } = JSON.parse((await promisify(execFile)("sh", limited, { cwd: projectRoot })).stdout)
  expect([starved, alone]).toEqual(["too many open files", "briefed"])
  expect(new Set(burst)).toEqual(new Set(["briefed", "too many open files"]))
  expect(burst.filter((text) => text === "briefed").length).toBeGreaterThan(150)
})
