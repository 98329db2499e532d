// Annotations that compiled against release 0.1.
import { execFileSync } from "node:child_process"
import { Effect, Layer, Stream } from "effect"
import { expect, it } from "vitest"
import { Host, Sessions } from "../../src/index.js"
import { InboxLive, SessionGateway, SessionGatewayLive } from "../../src/server.js"
import { ScriptedModel } from "../../src/testing.js"
import { tempFolder } from "../support/files.js"
import { compile } from "../support/typeCheck.js"

const program = `
import { Effect } from "effect"
import { type Jobs, JobTools, type Notices, Preset, type SessionHandle, type Sessions, Subagent } from "bridle"

export const jobs: Preset.Preset<Jobs> = Preset.make("jobs", [JobTools.plugin])
export const team: Preset.Preset<Jobs | Sessions | Notices> = Preset.make("team", [Subagent.plugin])
export const stop = (session: SessionHandle): Promise<void> => Effect.runPromise(session.cancel())
`

it("a program that spells out its presets' needs, or the result of cancel, compiles", () => {
  expect(compile(tempFolder(), { "program.ts": program })).toEqual({})
})

const fakeSessions = `
import { Effect, Layer, Option } from "effect"
import { type SessionHandle, Sessions, type SessionsService } from "bridle"

const session = { prompt: (text: string) => Effect.succeed({ text: "You said: " + text }) } as unknown as SessionHandle
const opened = () => Effect.succeed(session)
const fake: SessionsService = {
  open: opened,
  resume: opened,
  fork: opened,
  delegate: opened,
  start: opened,
  revive: opened,
  get: () => Effect.succeed(Option.none()),
  live: Effect.succeed([session]),
  list: () => Effect.succeed([]),
  read: () => Effect.die("Not used."),
  delete: () => Effect.void
}

const turn = Effect.flatMap(Sessions.open(), (session) => session.prompt("Hello."))
console.log((await turn.pipe(Effect.scoped, Effect.provide(Layer.succeed(Sessions, fake)), Effect.runPromise)).text)
`

it("a Sessions layer with only the methods of 0.1 compiles and runs", () => {
  const folder = tempFolder()
  expect(compile(folder, { "program.ts": fakeSessions })).toEqual({})
  expect(execFileSync(process.execPath, ["out/program.js"], { cwd: folder, encoding: "utf8" })).toBe(
    "You said: Hello.\n"
  )
})

it("a later method that such a layer lacks is named", () =>
  expect(Effect.runPromise(Effect.provideService(Sessions.waiting(), Sessions, {}))).rejects.toThrow("has no waiting"))

it("the server's way to the sessions goes through a wrapper of Sessions", () =>
  Effect.gen(function* () {
    const real = yield* Sessions
    const wrapper = { ...real, start: (options) => real.start({ ...options, permission: "read-only" }) }
    const sessions = yield* Effect.provideService(Sessions.acrossOwners, Sessions, wrapper)
    expect((yield* sessions.start({ preset: "minimal" })).permissions.sandbox).toBe("read-only")
  }).pipe(Effect.provide(Host.layer({ model: ScriptedModel.make() })), Effect.runPromise))

it("a server works over a wrapper of Sessions that has only the methods of 0.1", () => {
  const methods = ["open", "resume", "fork", "delegate", "start", "revive", "get", "live", "list", "read", "delete"]
  const wrapper = Layer.effect(
    Sessions,
    Effect.map(Sessions, (real) => Object.fromEntries(methods.map((name) => [name, real[name]])))
  )
  const ask = { tool: "bash", input: { command: "echo hi", description: "Greet" } }
  const host = Host.layer({
    model: ScriptedModel.make([ask, "Done."]),
    workspace: tempFolder(),
    rules: { ask: ["Bash"] },
    overrides: InboxLive.layer()
  })
  return Effect.gen(function* () {
    const gateway = yield* SessionGateway
    const until = (type: string) =>
      Stream.runDrain(Stream.takeUntil(gateway.events("one", 0), (event) => event.type === type))
    yield* gateway.call("one", "create", { title: "Greeting" })
    yield* gateway.call("one", "prompt", { content: [{ type: "text", text: "Go." }] })
    yield* until("request/waiting")
    yield* Effect.flatMap(Sessions.revive("one"), (session) => session.close())

    expect(yield* gateway.call("one", "describe", {})).toMatchObject({ title: "Greeting" })
    const { waiting, live } = yield* gateway.overview
    expect([waiting.map(({ kind }) => kind), live]).toEqual([["approval"], []])
    const answer = { id: waiting[0].id, answer: { outcome: "rejected" } }
    expect(yield* gateway.call("one", "answerApproval", answer)).toMatchObject({ accepted: true })
    yield* until("turn/end")
  }).pipe(
    Effect.provide(SessionGatewayLive.layer().pipe(Layer.provide(wrapper), Layer.provideMerge(host))),
    Effect.runPromise
  )
})

const readBack = `
import type { Config, Effect, Redacted } from "effect"
import type { Host, Model, ModelDefinition, ModelError, OpenOptions, SessionsService } from "bridle"
import type { GatewayError, Input, Operation, Output, SessionGatewayService } from "bridle/server"
import type { FakeMcpConnector } from "bridle/testing"

export const model = (options: OpenOptions): string | undefined => options.model
export const wrap = (real: SessionsService): SessionsService => ({
  ...real,
  open: <Needs>(options?: OpenOptions<Needs>) => real.open(options)
})
export const key = (options: Model.Options): Redacted.Redacted | Config.Config<Redacted.Redacted> | undefined =>
  options.apiKey
export const resolved = (options: Host.Options): Effect.Effect<ModelDefinition, ModelError> | undefined =>
  options.resolveModel?.("name")
export const reply = (
  server: FakeMcpConnector.Server,
  call: FakeMcpConnector.Call
): FakeMcpConnector.Reply | Effect.Effect<FakeMcpConnector.Reply, unknown> | undefined => server.tools?.echo?.({}, call)

type Released =
  | "create" | "fork" | "describe" | "delete" | "prompt" | "steer" | "cancel" | "recompose" | "commands" | "command"
  | "answerApproval" | "answerQuestions" | "answerRun" | "plugins" | "runPlugin" | "stopPlugin" | "reportClient" | "callHost"
export const operation = (name: Operation): Released => name
declare const handlers: { [Name in Released]: (input: Input<Name>) => Effect.Effect<Output<Name>, GatewayError> }
export const call: SessionGatewayService["call"] = (_id, name, input) => handlers[name](input)
`

it("options read back as they did, and a gateway with a handler for each operation of 0.1 compiles", () => {
  expect(compile(tempFolder(), { "program.ts": readBack })).toEqual({})
})

const callbacks = `
import { Effect } from "effect"
import { Host, type RegistryService, type SessionHandle, Sessions } from "bridle"
import { ScriptedModel } from "bridle/testing"

export const hide = (registry: RegistryService) => Effect.forEach([() => true], registry.hideTools.bind(registry))
export const quiet = (real: SessionHandle): SessionHandle => ({ ...real, steer: (message) => real.inject(message) })

const texts = Effect.gen(function* () {
  const session = yield* Sessions.open({ preset: "minimal" })
  yield* Effect.forEach(["a", "b"], session.inject.bind(session))
  yield* Effect.forEach(["c", "d"], session.followup.bind(session))
  yield* session.idle
  yield* Effect.forEach(["e"], session.steer.bind(session))
  yield* session.idle
  yield* Effect.ignore(Effect.forEach(["/none"], session.command.bind(session)))
  return session.history.filter(({ role }) => role === "user").length
})
const host = Host.layer({ model: ScriptedModel.make(() => "Yes.") })
console.log(await texts.pipe(Effect.scoped, Effect.provide(host), Effect.runPromise))
`

it("a method that has gained options still works as a callback that is given an index", () => {
  const folder = tempFolder()
  expect(compile(folder, { "program.ts": callbacks })).toEqual({})
  expect(execFileSync(process.execPath, ["out/program.js"], { cwd: folder, encoding: "utf8" })).toBe("5\n")
})

const shapes = `
import { Effect, Layer, Stream } from "effect"
import type * as B from "bridle"
import { Host } from "bridle"
import type { DynamicRunner } from "bridle/dynamic"
import type { HookRunner } from "bridle/hooks"
import type { McpConnector, McpSupervisor } from "bridle/mcp"
import type { ApiClient } from "bridle/server"

declare const byHand: Layer.Layer<
  | B.Sessions | B.Settings | B.Notices | B.Permissions | B.Models | B.SessionStore | B.Attachments | B.Shell | B.Jobs
  | B.Presets | B.Approval | B.Questions | DynamicRunner | HookRunner | McpConnector | McpSupervisor
>
export const hosts: Array<Layer.Layer<Host.Services, Host.Error>> = [byHand, Host.layer()]

const no = () => Effect.die("Not used.")
export const client: ApiClient.Client = {
  sessions: {
    list: no, create: no, get: no, delete: no, prompt: no, steer: no, cancel: no, fork: no, recompose: no, commands: no,
    command: no, events: no
  },
  inbox: { list: no, answerApproval: no, answerQuestions: no, answerRun: no },
  plugins: { list: no, run: no, stop: no, call: no, report: no },
  host: { info: no, overview: no, presets: no },
  mcp: { list: no, reconnect: no },
  deliveries: { list: no, get: no, retry: no },
  attachments: { save: no, read: no },
  events: () => Stream.empty
}
export const real = (made: Effect.Effect.Success<ReturnType<typeof ApiClient.make>>): ApiClient.Client => made

export const typeOf = (event: B.CoreEvent):
  | \`\${"turn" | "step"}/\${"start" | "end"}\` | \`\${"user" | "assistant"}/message\` | \`tool/\${"call" | "rewritten" | "result"}\`
  | "usage/added" | "history/replaced" | "request/header" | "agent/inbox/spliced" | \`\${"agent-preset" | "model"}/selected\`
  | \`session/\${"title" | "notice"}\` | \`permission/\${"preset" | "rules" | "grant"}\` | \`\${"sandbox" | "network"}/mode\`
  | \`approval/\${"policy" | "asked" | "decided"}\` | \`command/\${"run" | "done"}\` => event.type
`

it("a host and an API client that are written by hand, and a list of every CoreEvent, compile", () => {
  expect(compile(tempFolder(), { "program.ts": shapes })).toEqual({})
})
