import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { AutoCompaction, CompactCommand, ModelError } from "../../../src/index.js"
import { FakeApproval } from "../../../src/testing.js"
import { textOfRequest } from "../../support/agent.js"
import { eventsOf, resultsOf } from "../../support/sessions.js"
import { afterTurn, bash, deny, dialects, each, eventually, group, hookWorld, specific, touch } from "./world.js"

const asking = { rules: { ask: ["bash"] } }
const request = (decision) => specific("PermissionRequest", { decision })
const context = (event, additionalContext) => specific(event, { additionalContext })
const delegate = { tool: "subagent", input: { description: "Help", prompt: "child-task" } }

describe.each(dialects)("%s", (dialect) => {
  const either = (claudeCode, codex) => (dialect === "claude-code" ? claudeCode : codex)

  it.scopedLive("fires a turn's events in order, with the fields that the program sends", () =>
    Effect.gen(function* () {
      const order = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        ...either(["PostToolBatch"], []),
        "Stop",
        "SessionEnd"
      ]
      const replies = { PermissionRequest: request({ behavior: "allow" }) }
      const world = yield* afterTurn(dialect, { hooks: each(...order), replies, script: [touch], settings: asking })
      yield* world.session.close()
      expect(world.events()).toEqual(order)
      expect(world.warnings).toEqual([])

      const base = { session_id: world.session.id, transcript_path: expect.any(String), cwd: world.at("repo") }
      const inTurn = either({ prompt_id: expect.any(String) }, { turn_id: expect.any(String), model: "model" })
      const inStep = {
        ...inTurn,
        permission_mode: "default",
        model: "model",
        ...either({ context_window: { context_window_size: 100_000 } }, {})
      }
      const { command } = touch.input
      const tool = { tool_name: "Bash", tool_input: either(touch.input, { command }), tool_use_id: expect.any(String) }
      const response = {
        stdout: "tool-output",
        stderr: "",
        interrupted: false,
        isImage: false,
        noOutputExpected: false
      }
      const fields = {
        SessionStart: { source: "startup", model: "model", ...either({}, { permission_mode: "default" }) },
        UserPromptSubmit: { ...inTurn, permission_mode: "default", prompt: "the-prompt" },
        PreToolUse: { ...inStep, ...tool },
        PermissionRequest: {
          ...inStep,
          tool_name: "Bash",
          tool_input: touch.input,
          ...either({ permission_suggestions: [] }, {})
        },
        PostToolUse: {
          ...inStep,
          ...tool,
          ...either({ tool_response: response, duration_ms: expect.any(Number) }, { tool_response: "tool-output\n" })
        },
        PostToolBatch: { ...inStep, tool_calls: [{ ...tool, tool_response: resultsOf(world.session)[0] }] },
        Stop: {
          ...inStep,
          stop_hook_active: false,
          last_assistant_message: "done",
          ...either({ background_tasks: [], session_crons: [] }, {})
        },
        SessionEnd: { reason: "other", ...either(inTurn, {}) }
      }
      for (const event of order)
        expect(world.payloads(event)).toEqual([{ ...base, hook_event_name: event, ...fields[event] }])
    })
  )

  it.scopedLive("tells SessionStart of a resume, a fork and a clear, and matches on that", () =>
    Effect.gen(function* () {
      const hooks = { SessionStart: [...group("any"), ...group("later", "resume|clear")] }
      const { session, sessions, requests } = yield* afterTurn(dialect, { hooks, replies: {} })
      yield* session.close()
      yield* sessions.resume(session.id)
      yield* sessions.fork(session.id)
      yield* sessions.open({ cleared: true })
      expect(requests.map(({ label, payload }) => `${label} ${payload.source}`).sort()).toEqual(
        ["any startup", "any resume", "later resume", "any fork", "any clear", "later clear"].sort()
      )
    })
  )

  it.scopedLive.each([{ code: 2, stderr: "the-reason" }, { json: { decision: "block", reason: "the-reason" } }])(
    "drops a blocked prompt, with no request and no Stop (%#)",
    (reply) =>
      Effect.gen(function* () {
        const world = yield* afterTurn(dialect, {
          hooks: each("UserPromptSubmit", "Stop"),
          replies: { UserPromptSubmit: [reply] }
        })
        expect(world.turn).toMatchObject({ stopReason: "blocked", stopMessage: expect.stringContaining("the-reason") })
        expect([world.model.requests.length, world.events()]).toEqual([0, ["UserPromptSubmit"]])
        yield* world.session.prompt("another")
        expect(world.seen()).toBe("another")
      })
  )

  it.scopedLive("drops blocked steering, and lets the turn go on", () =>
    Effect.gen(function* () {
      const replies = { UserPromptSubmit: [undefined, { code: 2, stderr: "no secrets" }] }
      const script = [() => Effect.as(Effect.orDie(world.session.steer("my secret")), touch)]
      const world = yield* hookWorld(dialect, { hooks: each("UserPromptSubmit"), replies, script })
      expect((yield* world.session.prompt("go")).stopReason).toBe("completed")
      expect(world.seen()).not.toContain("my secret")
      expect(world.warnings).toEqual([expect.stringContaining("no secrets")])
    })
  )

  it.scopedLive("lets PermissionRequest deny, but never answer an escalation", () =>
    Effect.gen(function* () {
      const hooks = each("PermissionRequest")
      const refusing = { PermissionRequest: request({ behavior: "deny", message: "the-reason" }) }
      const denied = yield* afterTurn(dialect, { hooks, replies: refusing, script: [touch], settings: asking })
      expect(resultsOf(denied.session)[0]).toContain("the-reason")

      const person = FakeApproval.make({ outcome: "rejected" })
      const escalated = yield* afterTurn(dialect, {
        hooks,
        replies: { PermissionRequest: request({ behavior: "allow" }) },
        script: [bash("touch ran", { sandbox_permissions: "danger-full-access", justification: "Why not" })],
        settings: { sandbox: "read-only" },
        overrides: person.layer
      })
      expect([escalated.has("ran"), person.requests.length]).toEqual([false, 1])
      expect(escalated.warnings).toEqual([expect.stringContaining("only a person")])
    })
  )

  it.scopedLive("fires Interrupt, not Stop, when the turn is cancelled, and logs a running hook as cancelled", () =>
    Effect.gen(function* () {
      const hooks = each("PreToolUse", "Stop", "Interrupt")
      const world = yield* hookWorld(dialect, { hooks, replies: { PreToolUse: Effect.never }, script: [touch] })
      const turn = yield* Effect.fork(world.session.prompt("go"))
      yield* eventually(() => expect(world.events()).toEqual(["PreToolUse"]))
      yield* world.session.cancel()
      expect((yield* Fiber.join(turn)).stopReason).toBe("aborted")
      expect(world.events()).toEqual(["PreToolUse", "Interrupt"])
      expect(eventsOf(world.session, "hook/result").map(({ decision }) => decision)).toEqual(["cancelled", "pass"])
    })
  )

  it.scopedLive("fires no Stop after a provider's error", () =>
    Effect.gen(function* () {
      const script = [() => new ModelError({ reason: "no-credit", model: "m", message: "Pay up." })]
      const world = yield* hookWorld(dialect, {
        hooks: each("Stop", ...either(["StopFailure"], [])),
        replies: {},
        script
      })
      yield* Effect.flip(world.session.prompt("go"))
      expect(world.requests.map(({ payload }) => payload)).toMatchObject(
        either([{ hook_event_name: "StopFailure", error: "billing_error", error_details: "Pay up." }], [])
      )
    })
  )

  it.scopedLive("follows a subagent: its start, its calls and its stop, under the parent's session id", () =>
    Effect.gen(function* () {
      const world = yield* afterTurn(dialect, {
        hooks: each(
          "SessionStart",
          "UserPromptSubmit",
          "SubagentStart",
          "PreToolUse",
          "SubagentStop",
          "Stop",
          "SessionEnd"
        ),
        replies: {
          SubagentStart: context("SubagentStart", "for-the-child"),
          PreToolUse: [undefined, deny()],
          SubagentStop: [{ code: 2, stderr: "try-harder" }]
        },
        script: [delegate, touch, "gave up", "child done"]
      })
      const inChild = [
        "SubagentStart",
        ...either([], ["UserPromptSubmit"]),
        "PreToolUse",
        "SubagentStop",
        "SubagentStop"
      ]
      expect(world.events()).toEqual(["SessionStart", "UserPromptSubmit", "PreToolUse", ...inChild, "Stop"])
      expect(world.requests.filter(({ payload }) => payload.agent_id).map(({ event }) => event)).toEqual(inChild)
      expect(new Set(world.requests.map(({ payload }) => payload.session_id))).toEqual(new Set([world.session.id]))
      expect(world.has("ran")).toBe(false)
      expect(textOfRequest(world.model.requests.at(-2))).toMatch(/for-the-child[^]*the-reason[^]*try-harder/)
      expect(world.seen()).not.toMatch(/for-the-child|try-harder/)

      const stop = world.payloads("SubagentStop")[1]
      expect(stop).toMatchObject({ agent_type: either("general-purpose", "default"), stop_hook_active: true })
      expect(fs.readFileSync(stop.agent_transcript_path, "utf8")).toContain("child done")
      expect(fs.readFileSync(stop.transcript_path, "utf8")).not.toContain("gave up")
    })
  )

  it.scopedLive("surrounds a compaction, restores SessionStart's context after it, and can block it", () =>
    Effect.gen(function* () {
      const world = yield* afterTurn(dialect, {
        hooks: { ...each("PreCompact", "PostCompact"), SessionStart: group("restore", "compact") },
        replies: {
          PreCompact: [either({ code: 2, stderr: "not-yet" }, { json: { continue: false, stopReason: "not-yet" } })],
          restore: { stdout: "house rules" }
        },
        parts: [AutoCompaction.plugin, CompactCommand.plugin],
        script: ["word ".repeat(2000), "word ".repeat(2000)],
        aside: ({ tools }) => (tools.length === 0 ? "the-summary" : undefined)
      })
      yield* world.session.prompt("more")
      expect((yield* world.session.command("/compact")).text).toContain("not-yet")
      expect(eventsOf(world.session, "history/replaced")).toEqual([])

      yield* world.session.command("/compact briefly")
      expect(world.events().slice(1)).toEqual([
        "PreCompact",
        ...either(["SessionStart", "PostCompact"], ["PostCompact", "SessionStart"])
      ])
      expect(world.payloads("PreCompact")[1]).toMatchObject({
        trigger: "manual",
        ...either({ custom_instructions: "briefly" }, {})
      })
      expect(world.payloads("PostCompact")[0].compact_summary).toBe(either("the-summary", undefined))
      yield* world.session.prompt("go on")
      expect(world.seen()).toMatch(/the-summary[^]*house rules/)
    })
  )
})
