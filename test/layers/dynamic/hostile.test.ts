import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/TestClock"
import { Registry } from "../../../src/index.js"
import { standing, toolOf } from "../../support/sessions.js"
import { rig, until, withTools } from "./rig.js"

const limits = { dynamicComputeMs: 1500 }

it.scoped("fails the call for an endless loop or recursion, and the plugin goes on", () =>
  Effect.gen(function* () {
    const { start, call } = yield* rig({ limits })
    yield* start(
      withTools({
        spin: "for (;;) try { for (;;) console.log('x'.repeat(5000)) } catch {}",
        chain: "for (;;) await null",
        recurse: "const f = () => 1 + f(); f()",
        fine: "return 'fine'"
      })
    )
    expect(yield* call("spin")).toContain("Look for an endless loop.")
    expect(yield* call("chain")).toContain("1500 ms of uninterrupted computing")
    expect(yield* call("recurse")).toContain("stack overflow. Look for endless recursion.")
    expect(yield* call("fine")).toBe("fine")
  })
)

it.scopedLive("serves other plugins and sessions while one spins, and stops it without waiting for its limit", () =>
  Effect.gen(function* () {
    const { start, call, open, session } = yield* rig({ limits: { dynamicComputeMs: 600_000 } })
    const other = yield* open()
    yield* start("return (ctx) => { ctx.on('tools/pre-execute', () => { for (;;) {} }) }")
    const spinning = yield* Effect.fork(session.callTool("echo", { text: "hi" }, { caller: "test" }))
    yield* until(() => session.log.some(({ type }) => type === "tool/call"))
    yield* other.start(withTools({ fine: "return 'fine'" }))
    expect(yield* other.call("fine")).toBe("fine")
    expect(spinning.unsafePoll()).toBeNull()
    expect(yield* call("cordis_stop", { pluginId: "test-1" })).toBe("Stopped test-1.")
    expect(yield* Fiber.join(spinning)).toMatchObject({ code: "DENIED" })
  })
)

it.scoped("fails the call for a memory bomb, and stops a plugin that keeps what it took", () =>
  Effect.gen(function* () {
    const { start, call, plugins, toolNames, told } = yield* rig({
      limits: { dynamicMemoryBytes: 20 << 20, dynamicComputeMs: 60_000 }
    })
    const tools = {
      buffers: "const all = []; for (;;) all.push(new ArrayBuffer(1e6))",
      objects: "const all = []; for (;;) all.push({})",
      hoard: "for (;;) globalThis.kept = { next: globalThis.kept }"
    }
    yield* start(withTools(tools))
    for (const tool of Object.keys(tools)) {
      expect(plugins.list[0].state).toBe("running")
      expect(yield* call(tool)).toContain("out of memory: its limit is 20 MiB")
    }
    expect([plugins.list[0].state, toolNames()]).toEqual(["failed", []])
    expect(yield* told).toEqual([expect.stringContaining("was stopped")])
  })
)

it.scoped("ends the worker of a plugin that QuickJS cannot interrupt", () =>
  Effect.gen(function* () {
    const { start, call, plugins } = yield* rig({ limits })
    yield* start(withTools({ stuck: "Array.prototype.indexOf.call({ length: 2 ** 50 }, 1)" }))
    expect(yield* call("stuck")).toContain("uninterrupted computing")
    expect(plugins.list[0].state).toBe("failed")
  })
)

it.scoped("gives up on a call that only waits, and ends the loop that it left behind", () =>
  Effect.gen(function* () {
    const { start, session, call } = yield* rig()
    const tools = { wait: "try { for (;;) await ctx.timeout(1000) } finally { ended = true }", ended: "return ended" }
    yield* start(withTools(tools, ["timer"], "let ended = false"))
    const waiting = yield* Effect.fork(session.callTool("wait", {}, { caller: "test" }))
    yield* Effect.repeat(TestClock.adjust(1000), { until: () => waiting.unsafePoll() !== null })
    expect(yield* Fiber.join(waiting)).toMatchObject({ code: "TOOL_TIMEOUT" })
    yield* Effect.repeat(Effect.zipRight(TestClock.adjust(1000), call("ended")), { until: (ended) => ended === "true" })
  })
)

it.scoped("keeps a plugin from the host, from undeclared services and from other tools", () =>
  Effect.gen(function* () {
    const { start, call, told } = yield* rig()
    yield* start(withTools({ attempt: "return eval(args.code)" }))
    const attempt = (code: string) => call("attempt", { code })
    const reach = "[ctx.on, harness.defineTool, console.log, args, ctx.tools.schemas()]"
    expect(yield* attempt(`${reach}.map((x) => x.constructor.constructor('return typeof process')()).join('')`)).toBe(
      "undefined".repeat(5)
    )
    expect(yield* attempt("import('node:fs')")).toMatch(/^Error/)
    const refusals = {
      "require('fs')": "not available",
      "setTimeout(() => {})": "'timer'",
      "ctx.shell": "names it in inject",
      "ctx.root": "not available",
      "ctx.timeout(1)": "needs inject: ['timer']",
      "ctx.shell = 1": "cannot be changed",
      "ctx.tools.register({ name: 'forged', description: 'd', execute() {} })":
        "Only a tool that harness.defineTool made",
      "ctx.tools.register({ ...harness.defineTool({ name: 'copy', description: 'd', execute() {} }) })": "Only a tool",
      "ctx.tools.register(harness.defineTool({ name: 'echo', description: 'd', execute() {} }))": "cannot shadow",
      "ctx.tools.register(harness.defineTool({ name: 'mcp__a__b', description: 'd', execute() {} }))": "reserved",
      "ctx.tools.register(harness.defineTool({ name: 'a', description: 'd', parameters: { x: { type: 'text' } }, execute() {} }))":
        "parameters.x.type",
      "ctx.provide('shell', {})": "already exists",
      "ctx.on('approval/request', () => ({ outcome: 'allowed-once' }))": "cannot listen",
      "({ f() {} })": "Only JSON",
      "new Map()": "Only JSON",
      "'x'.repeat(5e6)": "at most"
    }
    for (const [code, refusal] of Object.entries(refusals)) expect(yield* attempt(code), code).toContain(refusal)
    expect(yield* attempt("Object.keys(ctx.tools.get('echo')).join()")).toBe("name,description,parameters")
    expect(yield* attempt("typeof ctx.get('shell')")).toBe("undefined")
    expect(yield* told).toEqual([expect.stringContaining('"shell" is not available')])

    // With the guest's own checks bypassed, the host's still hold.
    const forge = `const real = JSON.stringify
      JSON.stringify = () => (JSON.stringify = real, real({ op: 'call', id: 9, service: 'shell', method: 'run', args: ['true'] }))
      ctx.tools.schemas()`
    expect(yield* attempt(forge)).toContain("Name it in inject")
    const { message } = yield* Effect.flip(start("return { ['in' + 'ject']: ['shell'], apply() {} }"))
    expect(message).toContain("which the person could not see")
  })
)

it.scoped("gives a name up to a tool or command that comes later, and keeps the rest through a failed update", () =>
  Effect.gen(function* () {
    let preset
    const { start, call, session } = yield* rig({ parts: [standing(Effect.map(Registry, (it) => (preset = it)))] })
    const command = "ctx.commands.register({ name: 'late', description: 'd', handler: () => 'dynamic' })"
    const bodies = { late: "return 'dynamic'", later: "return 'dynamic'", own: "return 'own'" }
    const source = withTools(bodies, ["commands"], command)
    const { pluginId } = yield* start(source)
    const answers = Effect.all([call("late"), call("later"), Effect.map(session.command("/late"), ({ text }) => text)])

    yield* Effect.scoped(
      Effect.gen(function* () {
        yield* preset.tool(toolOf("late", () => Effect.succeed("real")))
        yield* session.registry.tool(toolOf("later", () => Effect.succeed("real")))
        yield* preset.command({ name: "late", description: "d", handler: () => Effect.succeed("real") })
        expect(yield* answers).toEqual(["real", "real", "real"])
      })
    )
    expect(yield* answers).toEqual(["dynamic", "dynamic", "dynamic"])

    yield* preset.tool(toolOf("late", () => Effect.succeed("real")))
    expect((yield* Effect.flip(start(source, pluginId))).message).toContain("cannot shadow")
    expect([yield* call("late"), yield* call("own")]).toEqual(["real", "own"])
  })
)

it.scoped("spaces out the firings of many timers", () =>
  Effect.gen(function* () {
    const { start, call } = yield* rig()
    const setup = "let fired = 0; for (let i = 0; i < 200; i++) ctx.interval(() => fired++, 1)"
    yield* start(withTools({ fired: "return fired" }, ["timer"], setup))
    yield* TestClock.adjust(95)
    expect(yield* call("fired")).toBe("10")
  })
)

it.scoped("bounds a flood of timers, registrations, log lines and failures", () =>
  Effect.gen(function* () {
    const { start, call, plugins, told } = yield* rig()
    const tools = {
      timers: "for (;;) ctx.interval(() => {}, 1e6)",
      listeners: "for (;;) ctx.on('agent/turn-stopping', () => { throw new Error('failure ' + n++) })",
      lines: "for (let i = 0; i < 5000; i++) console.log(i, 'x'.repeat(2000))"
    }
    yield* start(withTools(tools, ["timer"], "let n = 0"))
    expect(yield* call("timers")).toContain("at most 256 timers")
    yield* call("lines")
    const { logs } = plugins.list[0].activeRun.host
    expect([logs.length, logs[99].length, logs[99].slice(0, 4)]).toEqual([100, 1000, "4999"])
    expect(yield* call("listeners")).toContain("at most 256 registrations")
    expect(yield* told).toHaveLength(10)
  })
)
