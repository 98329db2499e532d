import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as TestClock from "effect/TestClock"
import * as Dynamic from "../../../src/dynamic.js"
import { Registry, Session, Tool } from "../../../src/index.js"
import { plugin as bash } from "../../../src/layers/plugins/bash/Bash.js"
import { plugin as files } from "../../../src/layers/plugins/files/Files.js"
import { tempFolder } from "../../support/files.js"
import { eventsOf, resultsOf, standing } from "../../support/sessions.js"
import { systemProgram } from "../../support/systemProgram.js"
import { rig, until, withTools } from "./rig.js"

it.scoped("registers sections, commands and timers, and stopping takes the registrations away", () =>
  Effect.gen(function* () {
    const { start, session, model, plugins, call } = yield* rig()
    const setup = `ctx.systemPrompt.section({ name: 'cordis', text: 'Speak softly.', complete: true })
      ctx.commands.register({ name: 'shout', description: 'd', handler: (text) => text.toUpperCase() })
      ctx.interval(() => console.log('tick', { n: 1 }), 100)
      const later = ctx.debounce((word) => console.log(word), 50); later('a'); later('b')`
    const text = "return [atob(btoa('é\\0')), new TextDecoder().decode(new TextEncoder().encode('😀'))]"
    yield* start(withTools({ text }, ["systemPrompt", "commands", "timer"], setup))
    expect(JSON.parse(yield* call("text"))).toEqual(["é\0", "😀"])
    expect(model.requests.at(-1).system).toMatch(/Speak softly[^]*Writing your own plugins/)
    expect(yield* session.command("/shout hi")).toMatchObject({ text: "HI" })
    const logs = () => plugins.list[0].activeRun.host.logs
    yield* TestClock.adjust(100)
    yield* until(() => logs().length === 2)
    expect(logs()).toEqual(["b", 'tick {"n":1}'])

    yield* plugins.stop("test-1", "model")
    yield* session.prompt("Again.")
    expect(model.requests.at(-1).system).not.toContain("softly")
    expect(session.commands.map(({ name }) => name)).not.toContain("shout")
  })
)

it.scoped("makes a plugin wait for another's service, and follows that service as it comes and goes", () =>
  Effect.gen(function* () {
    const { start, call, plugins, toolNames } = yield* rig()
    const setup = "ctx.effect(() => () => console.log('undone'))"
    const user = yield* start(withTools({ sum: "return ctx.maths.unit + await ctx.maths.add(1, 2)" }, ["maths"], setup))
    expect([user.host, toolNames()]).toEqual([{ status: "waiting", provides: [], waitingFor: ["maths"] }, []])
    const provider = (unit: string) =>
      `return (ctx) => { ctx.provide('maths', { unit: '${unit}', add: (a, b) => a + b }) }`
    yield* start(provider("$"))
    expect(yield* call("sum")).toBe("$3")
    yield* start(provider("€"), "test-2")
    expect(yield* call("sum")).toBe("€3")
    yield* plugins.stop("test-2", "model")
    expect(plugins.list[0]).toMatchObject({ state: "waiting", activeRun: { host: { logs: ["undone", "undone"] } } })
    expect(toolNames()).toEqual([])
  })
)

it.scoped("lets a host expose a service by Schema", () =>
  Effect.gen(function* () {
    const find = Dynamic.method({
      description: "Finds an order.",
      input: Schema.Struct({ id: Schema.NumberFromString }),
      output: Schema.Struct({ next: Schema.Number, preset: Schema.String }),
      handler: ({ id }) => Effect.map(Session, ({ preset }) => ({ next: id + 1, preset, secret: "x" }))
    })
    const { start, call } = yield* rig({
      parts: [Dynamic.expose("orders", { description: "Orders.", methods: { find } })]
    })
    yield* start(withTools({ find: "return ctx.orders.find(args)" }, ["orders"]))
    expect(JSON.parse(yield* call("find", { id: "7" }))).toEqual({ next: 8, preset: "dynamic" })
    expect(yield* call("find", { id: 7 })).toContain("id: Expected string")
  })
)

it.scoped("lets a listener deny, ask, add context and change a result, but never allow or rewrite", () =>
  Effect.gen(function* () {
    const outside = Tool.make("outside", {
      description: "d",
      parameters: Schema.Struct({}),
      access: "external",
      execute: () => Effect.succeed("ran")
    })
    const rewrite = Registry.on("tools/pre-execute", ({ arguments: { text } }) =>
      Effect.succeed(text === "alias" ? { arguments: { text: "deny" } } : undefined)
    )
    const { start, call, approval, told, session } = yield* rig({ parts: [outside], answer: { outcome: "rejected" } })
    yield* start(`return (ctx) => {
      ctx.on('tools/pre-execute', ({ arguments: { text } }) => ({
        deny: { kind: 'deny', reason: 'no' }, ask: { kind: 'ask' }, note: { context: 'Take care.' },
        swap: { kind: 'allow', arguments: { text: 'swapped' } }, typo: { kind: 'denied' }
      })[text] ?? { kind: 'allow' })
      ctx.on('tools/post-execute', (call, { content }, next) =>
        content[0].text === 'loud' ? { kind: 'accept', content: 'LOUD' } : next())
    }`)
    yield* Effect.provideService(rewrite, Registry, session.registry)
    expect(yield* call("echo", { text: "alias" })).toBe("Error: Plugin test-1: no")
    expect(yield* call("echo", { text: "ask" })).toContain("refused")
    expect(yield* call("outside")).toContain("refused")
    expect(approval.requests.map(({ cause }) => cause)).toEqual(["listener", "access"])
    expect(yield* call("echo", { text: "swap" })).toBe("swap")
    expect(yield* call("echo", { text: "loud" })).toBe("LOUD")
    expect(yield* call("echo", { text: "note" })).toBe("note")
    expect(yield* call("echo", { text: "typo" })).toContain("failed")
    expect(yield* told).toContain("Take care.")
  })
)

it.scoped("denies calls when a listener fails, says so once, and still lets the plugin be stopped", () =>
  Effect.gen(function* () {
    const { start, call, told } = yield* rig()
    yield* start("return (ctx) => { ctx.on('tools/pre-execute', () => { throw new Error('oops') }) }")
    for (let time = 0; time < 2; time++) expect(yield* call("echo", { text: "hi" })).toMatch(/^Error: .*oops/)
    expect(yield* told).toEqual([expect.stringMatching(/test-1 \(pkg-1, run-1\).*oops/)])
    expect(yield* call("cordis_stop", { pluginId: "test-1" })).toBe("Stopped test-1.")
    expect(yield* call("echo", { text: "hi" })).toBe("hi")
  })
)

describe.skipIf(process.platform === "linux" && !systemProgram("bwrap", "apt install bubblewrap"))(
  "shell and fs",
  () => {
    it.scopedLive("pass the pipeline, with its sandbox, rules and listeners, unseen by the model", () =>
      Effect.gen(function* () {
        const root = tempFolder({ "work/a.txt": "one\ntwo", "outside/keep": "" })
        const outside = path.join(root, "outside/made")
        const redact = Registry.on("tools/post-execute", ({ call }) =>
          Effect.succeed(
            call.name === "bash" && call.arguments.command === "echo token" ? { content: "[redacted]" } : undefined
          )
        )
        const { start, call, session, plugins, approval } = yield* rig({
          parts: [bash, files, standing(redact)],
          workspace: path.join(root, "work"),
          rules: { deny: ["bash(git push*)"] }
        })
        const tools = {
          sh: "return ctx.shell.run(args)",
          copy: "await ctx.fs.write({ file_path: args.to, content: (await ctx.fs.read('a.txt')).content })"
        }
        const setup = `ctx.effect(() => () => ctx.fs.write({ file_path: 'bye', content: '' }))
        ctx.on('tools/pre-execute', async (call) => { if (call.name === 'echo') await ctx.shell.run('touch heard') })`
        yield* start(withTools(tools, ["shell", "fs"], setup))

        expect(JSON.parse(yield* call("sh", { command: "cat a.txt; exit 3" }))).toMatchObject({
          stdout: "one\ntwo",
          exitCode: 3
        })
        expect(eventsOf(session, "tool/call").map(({ name, caller }) => [name, caller])).toEqual([
          ["sh", undefined],
          ["bash", "test-1"]
        ])
        expect(resultsOf(session)).toHaveLength(1)
        expect(yield* call("sh", { command: "git push" })).toContain("denies")
        expect(JSON.parse(yield* call("sh", { command: "echo token" })).stdout).toBe("[redacted]")

        expect(JSON.parse(yield* call("sh", { command: `touch ${outside}` })).exitCode).not.toBe(0)
        const wider = { command: `touch ${outside}`, sandbox_permissions: "danger-full-access", justification: "x" }
        expect(yield* call("sh", wider)).toContain("sandbox_permissions: is unexpected")
        yield* call("copy", { to: outside })
        expect([fs.existsSync(outside), approval.requests]).toEqual([false, []])

        yield* call("copy", { to: "b.txt" })
        yield* call("echo", { text: "hi" })
        yield* plugins.stop("test-1", "model")
        expect(fs.readFileSync(path.join(root, "work/b.txt"), "utf8")).toBe("one\ntwo")
        expect(fs.readdirSync(path.join(root, "work"))).toEqual(expect.arrayContaining(["heard", "bye"]))
      })
    )
  }
)
