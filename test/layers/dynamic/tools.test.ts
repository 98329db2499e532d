import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Sessions } from "../../../src/index.js"
import { guide } from "../../../src/layers/dynamic/tools/guide.js"
import { FakeDynamicRunner } from "../../../src/testing.js"
import { rig, withTools, wordCounter } from "./rig.js"

const fake = () => ({ overrides: FakeDynamicRunner.make().layer })
const definition = (host: string) => ({
  plugin: { kind: "new", idPrefix: "words" },
  name: "Counter",
  purpose: "Counts.",
  code: { host }
})

it.scoped("lets the model write a tool, use it, inspect it and remove it", () =>
  Effect.gen(function* () {
    const { call, approval, plugins, session, open } = yield* rig()
    const ids = { pluginId: "words-1", packageId: "pkg-1" }
    expect(yield* call("cordis_define", definition(wordCounter))).toContain("words-1 pkg-1")
    expect(session.held).toBe(true)
    expect(yield* call("cordis_run", { ...ids, mode: "update" })).toContain('Use mode "run"')
    expect(yield* call("cordis_run", { ...ids, mode: "run" })).toBe("words-1 pkg-1 (run-1) is running.")
    expect(approval.requests.map(({ preview }) => preview)).toEqual([
      { kind: "source", title: "words-1 pkg-1 injects no services. Counter: Counts.", text: wordCounter }
    ])
    expect(yield* call("count_words", { text: "one two  three" })).toBe("3 words")
    expect(yield* call("count_words", { text: 3 })).toContain("arguments.text must be string")
    expect(yield* plugins.callHost({ pluginId: "words-1", pluginRunId: "run-1", method: "seen" })).toEqual({ seen: 1 })
    expect(JSON.parse(yield* call("cordis_inspect_self", ids))).toMatchObject({
      mode: "package",
      plugin: { state: "running", packageCount: 1, currentPackageId: "pkg-1", activeRun: { pluginRunId: "run-1" } },
      code: { host: wordCounter },
      runtime: { state: "running", host: { status: "running", handlers: ["seen"] }, client: { status: "absent" } }
    })

    const other = yield* open()
    expect(yield* other.call("cordis_stop", { pluginId: "words-1" })).toContain('no plugin "words-1"')
    expect(other.toolNames()).toEqual([])

    expect(yield* call("cordis_undefine", { pluginId: "words-1" })).toBe("Stopped and removed words-1.")
    expect(yield* call("count_words", { text: "a" })).toContain("no tool named")
    expect(session.held).toBe(false)
  })
)

it.scoped("refuses a bad definition with its cause, before it mints an id", () =>
  Effect.gen(function* () {
    const { call } = yield* rig({ limits: { dynamicSourceBytes: 100, dynamicPlugins: 1 } })
    const define = (host: string) => call("cordis_define", definition(host))
    expect(yield* define("let a\r\nconst n: number = 1\r\nreturn a")).toMatch(
      /line 2.*\n2 \| const n: number = 1\n.*TypeScript/
    )
    expect(yield* define("return { apply() {\n")).toMatch(/line 1[^]*unbalanced/)
    expect(yield* define("import x from 'y'")).toContain("no import")
    expect(yield* define("}); (function () {")).toContain("syntax error")
    expect(yield* define(" ")).toContain("code.host, code.client or both")
    expect(yield* define("1;".repeat(51))).toContain("dynamicSourceBytes")
    expect(yield* define("\ufeffwhile (true) {}")).toContain("words-1 pkg-1")
    expect(yield* define("return () => {}")).toContain("dynamicPlugins")
  })
)

it.scoped("shows an update as a diff, and a grant covers only versions that inject nothing new", () =>
  Effect.gen(function* () {
    const answers = [{ outcome: "allowed-once" }, { outcome: "allowed-once", grant: true }]
    const { call, define, approval } = yield* rig({
      ...fake(),
      answer: () => answers.shift() ?? { outcome: "rejected" }
    })
    const run = (code: string, pluginId?: string) =>
      Effect.flatMap(define(code, pluginId), (ids) => call("cordis_run", { ...ids, mode: pluginId ? "update" : "run" }))
    yield* run(withTools({ a: "return 1" }, ["fs"]))
    yield* run(withTools({ a: "return 2" }, ["fs"]), "test-1")
    expect(approval.requests[1].preview).toMatchObject({
      kind: "diff",
      text: expect.stringMatching(/^-.*return 1.*\n\+.*return 2/m)
    })
    expect(yield* run(withTools({ a: "return 3" }), "test-1")).toContain("is running")
    expect(approval.requests).toHaveLength(2)
    expect(yield* run(withTools({}, ["fs", "shell"]), "test-1")).toContain("refused")
    expect(approval.requests[2].preview.title).toContain("injects fs, shell")
    expect(yield* run(withTools({}))).toContain("refused")
  })
)

it.scoped("lets a rule deny plugins by what they inject", () =>
  Effect.gen(function* () {
    const { call, define } = yield* rig({ ...fake(), rules: { deny: ["cordis_run(* injects shell)"] } })
    const run = (inject: Array<string>) =>
      Effect.flatMap(define(withTools({}, inject)), (ids) => call("cordis_run", { ...ids, mode: "run" }))
    expect(yield* run(["fs", "shell"])).toContain("denies this call")
    expect(yield* run(["fs"])).toContain("is running")
  })
)

it.scoped("keeps the old version and its state through a failed update, and rolls back without a model", () =>
  Effect.gen(function* () {
    const { call, start, plugins, session, toolNames, told } = yield* rig()
    yield* start(withTools({ tick: "return ++n" }, [], "let n = 0"))
    expect(yield* call("tick")).toBe("1")
    const broken = withTools({ tick: "return 0", extra: "" }).replace(/\} \}$/, "null.x } }")
    const { message } = yield* Effect.flip(start(broken, "test-1"))
    expect(message).toMatch(/host-apply: TypeError.*\n.*plugin.js:4[^]*pkg-1 is still running/)
    expect(plugins.list).toMatchObject([{ state: "running", currentPackageId: "pkg-1", nextPackageId: "pkg-2" }])
    expect([yield* call("tick"), toolNames()]).toEqual(["2", ["tick"]])

    yield* start(withTools({ tick: "return 'new'" }), "test-1")
    expect(yield* call("tick")).toBe("new")
    const command = (line: string) => Effect.map(session.command(line), ({ text }) => text)
    expect(yield* command("/plugins run test-1 pkg-1")).toContain("is running")
    expect(yield* call("tick")).toBe("1")
    expect(yield* command("/plugins")).toBe("test-1  running  pkg-1  Test")
    expect(yield* command("/plugins show test-1 pkg-3")).toMatch(/\* test-1 pkg-1[^]*return 'new'/)
    expect(yield* command("/plugins stop")).toContain("Usage")
    yield* command("/plugins stop test-1")
    expect(toolNames()).toEqual([])
    yield* command("/plugins remove test-1")
    yield* session.prompt("And now?")
    expect((yield* told).join("\n")).toMatch(/person ran pkg-1[^]*person stopped[^]*person removed/)
  })
)

it.scoped("adds a mentioned plugin's context, and says once on resume that the plugins are gone", () =>
  Effect.gen(function* () {
    const { session, define, told, open } = yield* rig(fake())
    yield* define("return () => 'secret source'")
    yield* session.prompt("Fix @test-1, not @gone-9 or me@test-1 or @scope-1/name")
    const [known, unknown, ...others] = yield* told
    expect(known).toMatch(/^<cordis_dynamic_plugin_context>[^]*"packageId": "pkg-1"/)
    expect(known).not.toContain("secret source")
    expect([unknown, others]).toEqual([expect.stringContaining("gone-9 is unavailable"), []])

    yield* session.close()
    for (let time = 0; time < 2; time++) {
      const resumed = yield* open(Sessions.resume(session.id))
      yield* resumed.session.prompt("Hello.")
      expect(resumed.plugins.list).toEqual([])
      expect((yield* resumed.told).filter((text) => /are gone.*test-1/.test(text))).toHaveLength(1)
      yield* resumed.session.close()
    }
  })
)

it.scoped("answers every provider that it lists, from what is there now", () =>
  Effect.gen(function* () {
    const { call, start } = yield* rig()
    const query = (provider: string, method: string, input?: object, platform = "host") =>
      call("cordis_inspect_query", { platform, provider, method, input })
    const { providers } = JSON.parse(yield* call("cordis_inspect_list"))
    expect(providers).toHaveLength(9)
    for (const { platform, id, methods } of providers) {
      const { data } = JSON.parse(yield* query(id, methods[0].name, undefined, platform))
      expect(Object.keys(data)).toEqual(methods[0].outputSchema.required)
    }
    const { builtins } = JSON.parse(yield* query("Builtin", "listBuiltins")).data
    const kinds = `return [${builtins.map(({ name }) => `typeof ${name}`)}]`
    yield* start(withTools({ kinds }, [], "ctx.provide('clock', { now: () => 1 })"))
    expect(new Set(JSON.parse(yield* call("kinds")))).toEqual(new Set(["function", "object"]))
    expect(yield* query("Service", "listService", { service: "clock" })).toContain('"name": "now"')
    expect(yield* query("Service", "listService", { service: "shell" })).toMatch(/timeoutMs[^]*exitCode/)
    expect(yield* query("Event", "listEvents", { event: "tools/pre-execute" })).toMatch(/callId[^]*"deny"/)
    expect(yield* query("Tool", "listTools")).toContain('"name": "kinds"')
    expect(yield* query("Service", "nope")).toContain("Service.listService")

    expect(yield* start(/const tool = [^]*?\} \}\n/.exec(guide)[0])).toMatchObject({ host: { status: "running" } })
  })
)
