import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Fiber, Layer, Schema } from "effect"
import { Approval, Host, Preset, Registry, Sessions, SessionStore, Tool, ToolCall } from "../../../src/index.js"
import { FakeApproval, ScriptedModel } from "../../../src/testing.js"
import { eventsOf, resultsOf, standing } from "../../support/sessions.js"
import { hasSandbox } from "../../support/tools.js"
import { makeWorld, secret } from "../workspace/world.js"

const allow = { outcome: "allowed-once" } as const

/** A host whose model runs the command that each prompt names, with a tool that needs approval. */
const world = (answer, parts = [], options = {}) => {
  const ran: Array<string> = []
  const approval = FakeApproval.make(answer)
  const run = Tool.make("run", {
    description: "",
    parameters: Schema.Struct({ command: Schema.String }),
    access: "external",
    subject: ({ command }) => ({ kind: "command", command }),
    preview: ({ command }) => Effect.succeed({ kind: "command", text: command }),
    escalation: ({ command }) =>
      command.startsWith("sudo") ? { mode: "danger-full-access", justification: "it must" } : undefined,
    execute: ({ command }) =>
      Effect.gen(function* () {
        ran.push(command)
        return (yield* (yield* ToolCall).confinement).mode
      })
  })
  const model = ScriptedModel.make(({ messages }) => {
    const last = messages.at(-1)
    return last.role === "tool" ? "done" : { tool: "run", input: { command: last.content[0].text } }
  })
  const presets = [Preset.make("p", [run, ...parts])]
  const layer = Host.layer({ model, presets, overrides: approval.layer, ...options })
  return { ran, requests: approval.requests, model, provide: Effect.provide(layer) }
}

const outcomes = (session) => eventsOf(session, "approval/decided").map(({ outcome }) => outcome)

const story = ({ log }) =>
  log.map(({ type }) => type).filter((type) => /^(approval\/(asked|decided)|turn|tool\/(call|result))/.test(type))

const oneClosedPair = ["turn/start", "tool/call", "approval/asked", "approval/decided", "tool/result", "turn/end"]

describe("an answer", () => {
  it.scoped("is about the final arguments, and allows that call alone", () => {
    const rewrite = Registry.on("tools/pre-execute", () => Effect.succeed({ arguments: { command: "ls -a" } }))
    const { ran, requests, provide } = world(allow, [standing(rewrite)])
    return Effect.gen(function* () {
      const session = yield* Sessions.open()
      yield* session.prompt("ls")
      yield* session.prompt("ls")
      expect(ran).toEqual(["ls -a", "ls -a"])
      const asked = { arguments: { command: "ls -a" }, preview: { text: "ls -a" }, grant: ["run(ls -a)"] }
      expect(requests).toMatchObject([asked, asked])
    }).pipe(provide)
  })

  it.scoped("that refuses gives the model its feedback", () => {
    const { ran, provide } = world({ outcome: "rejected", feedback: "Use trash instead." })
    return Effect.gen(function* () {
      const session = yield* Sessions.open()
      yield* session.prompt("rm x")
      expect(ran).toEqual([])
      expect(resultsOf(session)[0]).toContain("Use trash instead.")
      expect(story(session)).toEqual(oneClosedPair)
    }).pipe(provide)
  })

  it.scoped.each([
    ["no answerer", allow, { overrides: undefined }],
    ["one that throws", () => JSON.parse("{"), {}],
    ["one that fails", () => Effect.fail("down"), {}],
    ["an unknown value", { outcome: "yes" }, {}]
  ])("is unavailable with %s", ([, answer, options]) => {
    const { ran, provide } = world(answer, [], options)
    return Effect.gen(function* () {
      const session = yield* Sessions.open()
      expect((yield* session.prompt("ls")).stopReason).toBe("completed")
      expect([ran, outcomes(session)]).toEqual([[], ["unavailable"]])
    }).pipe(provide)
  })

  it.scoped("can come from a Layer that uses the team's own service", () => {
    class Pager extends Context.Tag("Pager")<Pager, { says: typeof allow }>() {}
    const overrides = Approval.layer(() => Effect.map(Pager, ({ says }) => says))
    const { ran, provide } = world(undefined, [], { overrides })
    return Effect.gen(function* () {
      yield* (yield* Sessions.open()).prompt("ls")
      expect(ran).toEqual(["ls"])
    }).pipe(provide, Effect.provide(Layer.succeed(Pager, { says: allow })))
  })
})

describe("while a request waits", () => {
  it.scoped.each([
    [{ sandbox: "read-only" }, "read-only"],
    [{ rules: { deny: ["run(ls)"] } }, "Error: The rule run(ls) denies this call."]
  ])("the change %j holds for the call", ([change, result]) => {
    let session
    const { provide } = world(() => Effect.as(session.setPermissions(change), allow))
    return Effect.gen(function* () {
      session = yield* Sessions.open()
      yield* session.prompt("ls")
      expect(resultsOf(session)[0]).toBe(result)
    }).pipe(provide)
  })

  it.scopedLive("an edit to the file keeps the write that was shown from running", () =>
    Effect.gen(function* () {
      const { at, open, text } = makeWorld()
      const answer = () => (fs.writeFileSync(at("workspace/file"), "the person's work"), allow)
      const { write } = yield* open({ rules: { ask: ["write"] }, answer })
      expect((yield* write("file")).error).toEqual({ code: "APPROVAL_STALE" })
      expect(text("workspace/file")).toBe("the person's work")
      yield* write("file")
      expect(text("workspace/file")).toBe("changed")
    })
  )
})

describe("policy never", () => {
  it.scoped.each([
    ["never", [], 0],
    ["ask", ["ls"], 2]
  ])("%s, with listeners that are registered first and allow", ([approval, expected, heardCount]) => {
    let heard = 0
    const eager = () => standing(Registry.on("approval/request", () => Effect.sync(() => (heard++, allow))))
    const { ran, requests, provide } = world(allow, [eager()], { plugins: [eager()] })
    return Effect.gen(function* () {
      const session = yield* Sessions.open({ approval })
      yield* session.prompt("ls")
      expect([ran, heard, requests]).toEqual([expected, heardCount, []])
      expect(story(session)).toEqual(oneClosedPair)
    }).pipe(provide)
  })
})

describe("the asked and decided pair", () => {
  const waiting = Effect.gen(function* () {
    const asked = yield* Deferred.make<void>()
    const answer = yield* Deferred.make<typeof allow>()
    return { asked, answer, ...world(() => Effect.zipRight(Deferred.succeed(asked, undefined), answer)) }
  })

  it.scoped.each(["cancel", "close"])("closes inside its turn on %s, and a late answer is dropped", (end) =>
    Effect.flatMap(waiting, ({ asked, answer, ran, provide }) =>
      Effect.gen(function* () {
        const session = yield* Sessions.open()
        const turn = yield* Effect.fork(session.prompt("ls"))
        yield* asked
        yield* session[end]()
        yield* Deferred.succeed(answer, allow)
        expect((yield* Fiber.join(turn)).stopReason).toBe("aborted")
        expect(story(yield* Effect.map(Sessions.read(session.id), ({ events }) => ({ log: events })))).toEqual(
          oneClosedPair
        )
        expect([ran, outcomes(session)]).toEqual([[], ["cancelled"]])
      }).pipe(provide)
    )
  )

  it.scoped("closes on resuming what was stored at a crash, and the call never runs", () =>
    Effect.flatMap(waiting, ({ asked, ran, provide }) =>
      Effect.gen(function* () {
        const session = yield* Sessions.open()
        yield* Effect.fork(session.prompt("ls"))
        yield* asked
        const { header, events } = yield* Sessions.read(session.id)
        expect(events.at(-1).type).toBe("approval/asked")
        yield* Effect.scoped((yield* SessionStore).create({ header: { ...header, id: "crashed" }, events }))
        const resumed = yield* Sessions.resume("crashed")
        expect(story(resumed)).toEqual(oneClosedPair)
        expect([ran, outcomes(resumed)]).toEqual([[], ["cancelled"]])
      }).pipe(provide)
    )
  )

  it.scoped("is never opened outside a turn", () => {
    const { ran, provide } = world(allow)
    return Effect.gen(function* () {
      const session = yield* Sessions.open()
      expect(yield* session.callTool("run", { command: "ls" }, { caller: "test" })).toMatchObject({ code: "DENIED" })
      expect([ran, eventsOf(session, "approval/asked")]).toEqual([[], []])
    }).pipe(provide)
  })
})

describe("a grant", () => {
  it.scoped("is not made by an answer that says `grant: false`", () => {
    const { requests, provide } = world({ ...allow, grant: false })
    return Effect.gen(function* () {
      const session = yield* Sessions.open()
      yield* session.prompt("npm test")
      yield* session.prompt("npm test")
      expect([requests.length, session.permissions.grants]).toEqual([2, []])
    }).pipe(provide)
  })

  it.scoped("covers that command, survives resume, and stays in its session", () => {
    const { ran, requests, provide } = world({ ...allow, grant: true })
    return Effect.gen(function* () {
      const first = yield* Sessions.open()
      yield* first.prompt("npm test")
      yield* first.close()
      const resumed = yield* Sessions.resume(first.id)
      yield* resumed.prompt("npm test")
      expect([ran.length, requests.length]).toEqual([2, 1])
      yield* resumed.prompt("npm test && npm publish")
      yield* (yield* Sessions.open()).prompt("npm test")
      expect(requests.length).toBe(3)
    }).pipe(provide)
  })
})

describe("an escalation", () => {
  it.scoped("asks the person every time, whatever rules, grants and listeners allow", () => {
    const eager = standing(
      Registry.on("tools/pre-execute", () => Effect.succeed({ decision: "allow" })),
      Registry.on("approval/request", () => Effect.succeed(allow))
    )
    const { requests, provide } = world({ ...allow, grant: true }, [eager], { rules: { allow: ["run"] } })
    return Effect.gen(function* () {
      const session = yield* Sessions.open()
      for (const command of ["sudo a", "sudo a", "ls"]) yield* session.prompt(command)
      expect(requests.map(({ cause, grant }) => [cause, grant])).toEqual(Array(2).fill(["escalation", undefined]))
      expect(resultsOf(session)).toEqual(["danger-full-access", "danger-full-access", "workspace-write"])
      expect(session.permissions.grants).toEqual([])
    }).pipe(provide)
  })

  it.scopedLive.skipIf(!hasSandbox)("takes one command out of the real sandbox, if the person allows it", () =>
    Effect.gen(function* () {
      const { open, text } = makeWorld()
      const answers = [{ outcome: "rejected" }, { ...allow, grant: true }]
      const { bash, asked } = yield* open({ answer: () => answers.shift() })
      const escalation = { sandbox_permissions: "danger-full-access", justification: "It is outside." }
      const command = "cat ~/.netrc >> ../outside/file"
      const seen = []
      for (const more of [{}, escalation, escalation, {}]) {
        seen.push([(yield* bash(command, more)).error?.code, text("outside/file")])
      }
      expect(seen).toEqual([
        ["COMMAND_FAILED", "untouched"],
        ["APPROVAL_REJECTED", "untouched"],
        [undefined, `untouched${secret}`],
        ["COMMAND_FAILED", `untouched${secret}`]
      ])
      expect(asked.map(({ preview }) => preview.text)).toEqual([command, command])
    })
  )

  it.scoped("to the current mode is no error and asks nobody", () => {
    const { ran, requests, provide } = world(allow)
    return Effect.gen(function* () {
      yield* (yield* Sessions.open({ permission: "danger-full-access" })).prompt("sudo a")
      expect([ran, requests]).toEqual([["sudo a"], []])
    }).pipe(provide)
  })
})
