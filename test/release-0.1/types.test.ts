// Annotations that compiled against release 0.1.
import { execFileSync } from "node:child_process"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { Host, Sessions } from "../../src/index.js"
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
