// Sessions with hooks, an MCP server and a dynamic plugin leave no process, thread, descriptor or heap behind.
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { setTimeout } from "node:timers/promises"
import { setFlagsFromString } from "node:v8"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { Host, Sessions } from "../src/index.js"
import { ScriptedModel } from "../src/testing.js"
import { projectRoot, tempFolder } from "../test/support/files.js"
import { resultsOf } from "../test/support/sessions.js"
import { report, scaled, seeded, tally } from "./support/run.js"

const atOnce = 4
const warmUp = 60
const batch = 100
const heapSlack = 500_000

// Optimised code is on the heap too, and would add to it for thousands of sessions.
setFlagsFromString("--no-opt")

const on = (command: string, more = {}) => [{ hooks: [{ type: "command", command, ...more }] }]
const hooks = {
  SessionStart: on("sleep 600 >/dev/null 2>&1 & echo hello"),
  PreToolUse: on("cat >/dev/null"),
  UserPromptSubmit: on("sleep 600", { async: true }),
  SessionEnd: on("cat >/dev/null")
}

const server = `import { never, serve } from ${JSON.stringify(path.join(projectRoot, "test/support/mcp/serve.mjs"))}
await serve({ tools: { echo: () => "echoed", hang: () => never, crash: () => process.exit(1) } })`

const host = `const tool = harness.defineTool({ name: 'shout', description: 'd', execute: () => 'HI' })
return { inject: ['timer'], apply(ctx) { ctx.tools.register(tool); ctx.interval(() => {}, 1000) } }`

const everySession = (pluginId: string, packageId: string) => [
  {
    tool: "cordis_define",
    input: { plugin: { kind: "new", idPrefix: "loud" }, name: "L", purpose: "P", code: { host } }
  },
  { tool: "cordis_run", input: { pluginId, packageId, mode: "run" } },
  [{ tool: "shout" }, { tool: "mcp__own__echo" }, { tool: "mcp__shared__echo" }]
]

/** Each is the last step of a session. `hang` is closed in the middle of its call. */
const endings = {
  answer: "Done.",
  job: { tool: "bash", input: { command: "sleep 600", run_in_background: true } },
  crash: { tool: "mcp__own__crash" },
  hang: { tool: "mcp__shared__hang" }
}

const processesWith = (variable: string) =>
  fs.readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && fs.readFileSync(`/proc/${pid}/environ`, "utf8").includes(variable)
    } catch {
      return false
    }
  })

const measure = async (root: string) => {
  for (let round = 0; round < 3; round++) await setTimeout(300).then(() => gc())
  return {
    // Every child inherits the temporary folder, so this also finds one that has left its parent.
    processes: processesWith(`TMPDIR=${root}`).length,
    threads: fs.readdirSync("/proc/self/task").length,
    descriptors: fs.readdirSync("/proc/self/fd").length,
    handles: process.getActiveResourcesInfo().filter((kind) => /Process|Pipe|Port|TCP/.test(kind)).length,
    locks: fs.readdirSync(path.join(root, "home/locks")).length,
    tempFiles: fs.readdirSync(os.tmpdir()).length,
    heap: process.memoryUsage().heapUsed,
    rss: process.memoryUsage().rss
  }
}

it("sessions opened and closed", async () => {
  const mcp = (serverName: string, lifetime: string) => ({
    id: serverName,
    name: "mcp-client",
    config: { serverName, lifetime, command: process.execPath, args: ["server.mjs"], cwd: "." }
  })
  const root = tempFolder({
    "tmp/.keep": "",
    "workspace/AGENTS.md": "Be brief.",
    "workspace/.claude/skills/a/SKILL.md": "A skill.",
    "presets/busy/server.mjs": server,
    "presets/busy/preset.yml": "extends: cordis",
    "presets/busy/agent.cordis.yml": [
      mcp("own", "session"),
      mcp("shared", "preset"),
      { id: "hooks", name: "hooks-claude-code", config: { hooks } }
    ]
  })
  process.env.TMPDIR = path.join(root, "tmp")

  const model = ScriptedModel.make(({ messages }) => {
    // The script's own record of requests is no leak of the host's.
    ;(model.requests as Array<unknown>).length = 0
    const text = JSON.stringify(messages)
    const [, ending] = /End with (\w+)/.exec(text) ?? []
    const [, pluginId, packageId] = /Defined (\S+) (\S+)\./.exec(text) ?? []
    return (
      [...everySession(pluginId, packageId), endings[ending]][
        messages.filter(({ role }) => role === "assistant").length
      ] ?? "Done."
    )
  })
  const random = seeded()
  const oneSession = (ending: string) =>
    Effect.gen(function* () {
      const session = yield* Sessions.open({ rules: { allow: ["cordis_run", "mcp__*"] } })
      const isHanging = () => session.log.some(({ data }) => data?.name === "mcp__shared__hang")
      yield* session.followup(`End with ${ending}.`)
      yield* ending === "hang" ? Effect.repeat(Effect.sleep(20), { until: isHanging }) : session.idle
      expect(resultsOf(session).slice(2, 5)).toEqual(["HI", "echoed", "echoed"])
      expect(session.log.filter(({ type }) => type === "hook/result").length).toBeGreaterThan(5)
      return ending
    }).pipe(Effect.scoped)
  const many = (count: number) => {
    const chosen = Array.from({ length: count }, () => random.pick(Object.keys(endings)))
    return Effect.map(Effect.forEach(chosen, oneSession, { concurrency: atOnce }), tally)
  }

  const options = { home: path.join(root, "home"), workspace: path.join(root, "workspace"), preset: "busy" }
  await Effect.gen(function* () {
    yield* many(Math.min(warmUp, scaled(1_000)))
    const before = yield* Effect.promise(() => measure(root))
    expect(before.processes, "The shared server was not counted").toBe(1)
    report("sessions, at first", before)
    let leastHeap = before.heap
    for (let done = 0; done < scaled(1_000); done += batch) {
      const count = Math.min(batch, scaled(1_000) - done)
      const ended = yield* many(count)
      const after = yield* Effect.promise(() => measure(root))
      report(`sessions, after ${done + count}`, { ...after, ended })
      expect(after).toEqual({ ...before, heap: after.heap, rss: after.rss })
      expect(after.heap - leastHeap).toBeLessThan(heapSlack)
      leastHeap = Math.min(leastHeap, after.heap)
    }
  }).pipe(
    Effect.provide(Host.layer({ ...options, model, presetRoots: [path.join(root, "presets")] })),
    Effect.runPromise
  )
  expect(processesWith(`TMPDIR=${root}`)).toEqual([])
})
