import * as fs from "node:fs"
import * as path from "node:path"
import { it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Schema, Stream } from "effect"
import { build } from "esbuild"
import { expect } from "vitest"
import { Approval, Bash, Host, Preset, Sessions, Tool, ToolCall } from "../../../src/index.js"
import { ScriptedModel } from "../../../src/testing.js"
import { SessionView } from "../../../src/view.js"
import { projectRoot, tempFolder } from "../../support/files.js"
import type { Body } from "../../support/modelServer.js"

const linesOf = (name: string) =>
  fs
    .readFileSync(path.join(projectRoot, `test/samples/0.1/home/sessions/${name}.jsonl`), "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line))
const sample = (name: string) => {
  const [header, ...events] = linesOf(name)
  return new SessionView(header, events)
}
const of = (view: SessionView, kind: string): Array<Body> => view.items.filter((item) => item.kind === kind)
const calls = (view: SessionView) => of(view, "call").map(({ name, state }) => `${name} ${state}`)
const viewOf = ({ header, log }) => new SessionView(header, log)

const open = (model, parts = [], options: Host.Options = {}) =>
  Effect.flatMap(
    Layer.build(Host.layer({ model, workspace: tempFolder({}), presets: [Preset.make("test", parts)], ...options })),
    (host) => Effect.provide(Effect.all({ sessions: Sessions, session: Sessions.open() }), host)
  )
const callsThen = (...made) =>
  ScriptedModel.make([made.map(({ name, arguments: input }) => ({ tool: name, input })), "Done."])
const until = (session, done: (view: SessionView) => unknown) => {
  const view = new SessionView(session.header)
  return Effect.as(
    Stream.runDrain(Stream.takeUntil(session.watch(0), (event) => (view.apply(event), !!done(view)))),
    view
  )
}

it("reduces the logs of release 0.1", () => {
  const whole = sample("whole")
  expect(calls(whole).slice(0, 6)).toEqual([
    "skill completed",
    "todo_write completed",
    "publish rejected",
    "publish failed",
    "publish completed",
    "subagent completed"
  ])
  expect(of(whole, "call")[2]).toMatchObject({
    title: "title: Draft, channel: stable",
    rewritten: true,
    request: { resolution: { feedback: "Not a draft." } }
  })
  expect(whole.state).toMatchObject({
    title: "Décris ça 🙂",
    preset: "writer",
    model: "ollama/small",
    activity: "idle",
    turn: 3,
    contextTokens: 2025
  })
  expect(whole.queue).toMatchObject([{ state: "steering" }])
  expect(whole.unfinished).toEqual([])
  expect(new Set(whole.items.map(({ key }) => key)).size).toBe(whole.items.length)
  expect(sample("fork").state).toMatchObject({ usage: { inputTokens: 0 }, permissions: { sandbox: "read-only" } })
  expect(sample("crashed").state.activity).not.toBe("idle")
  expect(sample("recovered").unfinished).toEqual([])
  expect(of(sample("recovered"), "turn-end")[0].reason.kind).toBe("interrupted")
})

it.scopedLive(
  "tells queued from steering and dropped, what never ran from what was cut, and a fork's queue from its parent's",
  () =>
    Effect.gen(function* () {
      const slow = Tool.make("slow", { description: "", parameters: Schema.Struct({}), execute: () => Effect.never })
      const { session, sessions } = yield* open(
        callsThen({ name: "slow", arguments: {} }, { name: "slow", arguments: {} }),
        [slow]
      )
      yield* session.followup("Go.")
      yield* until(session, (view) => calls(view)[0] === "slow running")
      yield* session.followup("Later.")
      yield* session.steer("Now.")
      expect(viewOf(session).queue.map(({ state }) => state)).toEqual(["queued", "steering"])
      expect(viewOf(yield* sessions.fork(session.id)).queue).toEqual([])
      yield* session.cancel()
      const view = viewOf(session)
      expect(of(view, "message").map(({ state, cause }) => cause ?? state)).toEqual([
        "delivered",
        "cancelled",
        "cancelled"
      ])
      expect(calls(view)).toEqual(["slow interrupted", "slow cancelled"])
    })
)

it.scopedLive("shows a call as its tool declares, and a request's outcome and cause", () =>
  Effect.gen(function* () {
    const tool = (name, display, access?) =>
      Tool.make(name, {
        description: "",
        parameters: Schema.Struct({ to: Schema.String }),
        access,
        display,
        execute: () => Effect.succeed("ok")
      })
    const tools = [
      tool("throws", () => JSON.parse("{")),
      tool("junk", () => ({ kind: 1n })),
      tool("move", ({ to }) => ({ kind: "move", title: `to\n${to}`, paths: [to] }), "external")
    ]
    const model = callsThen(...tools.map(({ spec }) => ({ name: spec.name, arguments: { to: "a.txt" } })))
    const { session } = yield* open(model, tools, {
      overrides: Approval.layer(() => Effect.succeed({ outcome: "deferred" }))
    })
    yield* session.prompt("Go.")
    expect(viewOf(session).state.activity).toBe("waiting")
    expect(of(viewOf(session), "call")).toMatchObject([
      { state: "completed", toolKind: "other", title: "to: a.txt" },
      { state: "completed", toolKind: "other" },
      { state: "waiting", toolKind: "move", title: "to a.txt", paths: ["a.txt"] }
    ])
    yield* session.cancel()
    expect(of(viewOf(session), "call")[2]).toMatchObject({
      state: "cancelled",
      request: { state: "cancelled", cause: "user" }
    })
  })
)

it.scopedLive("gives a command's coloured output only to a reader that asks, however late it joins", () =>
  Effect.gen(function* () {
    const command = "printf '\\033[31mred\\033[0m'; until [ -e go ]; do sleep 0.02; done"
    const { session } = yield* open(callsThen({ name: "bash", arguments: { command } }), [Bash.plugin], {
      permission: "danger-full-access"
    })
    const plain = yield* Effect.fork(
      Stream.runCollect(Stream.takeUntil(session.eventsFrom(0), ({ type }) => type === "turn/end"))
    )
    yield* session.followup("Go.")
    for (const _reader of ["early", "late"]) {
      const view = yield* until(session, (view) => of(view, "call")[0]?.output)
      expect(of(view, "call")[0]).toMatchObject({ output: "\x1b[31mred\x1b[0m", toolKind: "execute", title: command })
    }
    fs.writeFileSync(path.join(session.workspace, "go"), "")
    expect([...(yield* Fiber.join(plain))].map(({ type }) => type)).not.toContain("tool/output")
    expect(of(viewOf(session), "call")[0].result.content).toEqual([{ type: "text", text: "red" }])
  })
)

it.scopedLive("keeps only the end of a flood of output", () =>
  Effect.gen(function* () {
    const flood = Effect.flatMap(ToolCall, ({ showOutput }) => {
      for (let line = 0; line <= 100_000; line++) showOutput(`${line}\n`)
      return Effect.never
    })
    const { session } = yield* open(callsThen({ name: "flood", arguments: {} }), [
      Tool.make("flood", { description: "", parameters: Schema.Struct({}), execute: () => flood })
    ])
    yield* session.followup("Go.")
    const { output } = of(yield* until(session, (view) => of(view, "call")[0]?.output), "call")[0]
    expect(output.endsWith("99999\n100000\n")).toBe(true)
    expect(output.length).toBeLessThanOrEqual(65_536)
  })
)

it.scopedLive("gives a reader that joins in the middle of a reply all of it so far", () =>
  Effect.gen(function* () {
    const begun = yield* Deferred.make<void>()
    const generate = (_request, onDelta) => {
      onDelta({ kind: "text", text: "Void" })
      onDelta({ kind: "retry", attempt: 1, delayMs: 0, reason: "busy" })
      for (const text of ["One ", "two"]) onDelta({ kind: "text", text })
      return Effect.zipRight(Deferred.succeed(begun, undefined), Effect.never)
    }
    const { session } = yield* open({
      name: "a/b",
      connect: Effect.succeed({ info: Effect.succeed({ images: false }), generate })
    })
    yield* session.followup("Go.")
    yield* begun
    expect((yield* until(session, ({ draft }) => draft)).draft).toMatchObject({ text: "One two", state: "streaming" })
  })
)

it("bundles for a browser", async () => {
  const { errors } = await build({
    entryPoints: [path.join(projectRoot, "src/view.ts")],
    bundle: true,
    platform: "browser",
    write: false
  })
  expect(errors).toEqual([])
})

it("a hook that a crash cut does not run on", () => {
  const [header, ...events] = linesOf("whole")
  const invoked = events.find(({ type }) => type === "hook/invoked")
  const end = { type: "turn/end", seq: invoked.seq + 1, time: 0, data: { turn: 1, reason: { kind: "interrupted" } } }
  const view = new SessionView(header, [...events.slice(0, end.seq), end])
  expect(of(view, "hook").at(-1)).toMatchObject({ interrupted: true })
  expect(view.unfinished.filter(({ kind }) => kind === "hook")).toEqual([])
})
