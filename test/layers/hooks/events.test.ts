import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import {
  AutoCompaction,
  CompactCommand,
  Instructions,
  ModelError,
  Registry,
  SkillFiles,
  SkillTool
} from "../../../src/index.js"
import { skills } from "../../../src/hooks.js"
import * as JobTools from "../../../src/layers/plugins/jobs/JobTools.js"
import { server } from "../../../src/mcp.js"
import { FakeApproval, FakeMcpSupervisor } from "../../../src/testing.js"
import { textOfRequest } from "../../support/agent.js"
import { eventsOf, resultsOf, standing } from "../../support/sessions.js"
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

describe("Claude Code alone", () => {
  const turn = (options) => afterTurn("claude-code", options)

  it.scopedLive("tells Stop of the jobs that are still running", () =>
    Effect.gen(function* () {
      const script = [bash("sleep 600", { run_in_background: true })]
      const world = yield* turn({ hooks: each("Stop"), replies: {}, parts: [JobTools.plugin], script })
      expect(world.payloads("Stop")[0].background_tasks).toMatchObject([
        { id: "bash-1", type: "shell", status: "running" }
      ])
    })
  )

  it.scopedLive("sets the title and the first prompt", () =>
    Effect.gen(function* () {
      const replies = {
        SessionStart: specific("SessionStart", { sessionTitle: "Named", initialUserMessage: "first of all" })
      }
      const world = yield* turn({ hooks: each("SessionStart"), replies })
      expect(eventsOf(world.session, "session/title")).toEqual([{ title: "Named" }])
      expect(world.seen()).toBe("first of all\ndone\nthe-prompt")
    })
  )

  it.scopedLive("holds a PermissionRequest's rewrite to the deny rules, and ignores its updatedPermissions", () =>
    Effect.gen(function* () {
      const allow = (command) => request({ behavior: "allow", updatedInput: { command }, updatedPermissions: [] })
      const world = yield* turn({
        hooks: each("PermissionRequest"),
        replies: { PermissionRequest: [allow("touch other"), allow("rm other")] },
        script: [touch, touch],
        settings: { rules: { ask: ["bash"], deny: ["bash(rm *)"] } }
      })
      expect([world.has("other"), world.has("ran")]).toEqual([true, false])
      expect(resultsOf(world.session)[1]).toContain("bash(rm *)")
      expect(world.warnings[0]).toContain("updatedPermissions, which is ignored")
    })
  )

  it.scopedLive("aborts the turn on a PermissionRequest's interrupt", () =>
    Effect.gen(function* () {
      const replies = { PermissionRequest: request({ behavior: "deny", interrupt: true }) }
      const world = yield* turn({
        hooks: each("PermissionRequest", "Stop", "Interrupt"),
        replies,
        script: [touch],
        settings: asking
      })
      expect([world.turn.stopReason, world.events()]).toEqual(["aborted", ["PermissionRequest", "Interrupt"]])
    })
  )

  it.scopedLive("adds PostToolBatch's and PostToolUseFailure's context, and ends the turn on a batch's block", () =>
    Effect.gen(function* () {
      const world = yield* turn({
        hooks: each("PostToolBatch", "PostToolUseFailure"),
        replies: {
          PostToolBatch: [context("PostToolBatch", "of-the-batch"), { code: 2, stderr: "enough" }],
          PostToolUseFailure: context("PostToolUseFailure", "of-the-failure")
        },
        script: [[bash("exit 1"), { tool: "missing" }], touch]
      })
      expect(world.payloads("PostToolBatch").map(({ tool_calls }) => tool_calls.length)).toEqual([2, 1])
      expect(world.seen()).toMatch(/of-the-failure[^]*of-the-batch/)
      expect(world.turn).toMatchObject({ stopReason: "blocked", steps: 2 })
    })
  )

  it.scoped("notifies when a person is kept waiting, for an approval or for a prompt", () =>
    Effect.gen(function* () {
      const person = FakeApproval.make(() => Effect.as(Effect.sleep("5 seconds"), { outcome: "rejected" }))
      const options = { hooks: each("Notification"), replies: {}, script: [touch], settings: asking }
      const world = yield* hookWorld("claude-code", { ...options, overrides: person.layer })
      const types = () => world.payloads("Notification").map((payload) => payload.notification_type)
      const running = yield* Effect.fork(world.session.prompt("go"))
      yield* eventually(() => expect(person.requests).toHaveLength(1))
      yield* TestClock.adjust("1 second")
      yield* eventually(() => expect(types()).toEqual(["permission_prompt"]))
      yield* TestClock.adjust("4 seconds")
      yield* Fiber.join(running)
      yield* TestClock.adjust("60 seconds")
      yield* eventually(() => expect(types()).toEqual(["permission_prompt", "idle_prompt"]))

      const headless = yield* turn(options)
      yield* TestClock.adjust("60 seconds")
      yield* eventually(() =>
        expect(headless.payloads("Notification")).toMatchObject([{ notification_type: "idle_prompt" }])
      )
    })
  )

  it.scopedLive("answers an MCP server's question, and can overrule the answer", () =>
    Effect.gen(function* () {
      const question = {
        message: "Name?",
        requestedSchema: { type: "object", properties: { name: { type: "string" } } }
      }
      const mcp = FakeMcpSupervisor.make({
        crm: { tools: { ask: (_, { elicit }) => Effect.map(elicit(question), JSON.stringify) } }
      })
      const world = yield* turn({
        hooks: { Elicitation: group("answer", "crm"), ElicitationResult: group("review", "crm") },
        replies: {
          answer: specific("Elicitation", { action: "accept", content: { name: "Ada" } }),
          review: [undefined, { code: 2 }]
        },
        parts: [server({ serverName: "crm", command: "crm" })],
        overrides: mcp.layer,
        script: [{ tool: "mcp__crm__ask" }, { tool: "mcp__crm__ask" }],
        settings: { rules: { allow: ["mcp__crm__*"] } }
      })
      expect(resultsOf(world.session).map((text) => JSON.parse(text))).toEqual([
        { action: "accept", content: { name: "Ada" } },
        { action: "decline" }
      ])
      expect(world.payloads("Elicitation")[0]).toMatchObject({
        mcp_server_name: "crm",
        message: "Name?",
        requested_schema: question.requestedSchema
      })
      expect(world.payloads("ElicitationResult")[0]).toMatchObject({ action: "accept", content: { name: "Ada" } })
    })
  )

  it.scopedLive("hears of instruction files, and can block or add to a command's expansion", () =>
    Effect.gen(function* () {
      const review = Registry.command({
        name: "review",
        description: "",
        handler: (args) => Effect.succeed({ prompt: `Review ${args}.` })
      })
      const world = yield* hookWorld("claude-code", {
        hooks: { ...each("InstructionsLoaded", "UserPromptSubmit"), UserPromptExpansion: group("expand", "review") },
        replies: { expand: [{ code: 2, stderr: "not that" }, { stdout: "a checklist" }] },
        files: { "repo/AGENTS.md": "Be brief." },
        parts: [Instructions.plugin, standing(review)]
      })
      expect(world.payloads("InstructionsLoaded")).toMatchObject([
        { file_path: world.at("repo/AGENTS.md"), memory_type: "Project", load_reason: "session_start" }
      ])
      expect(yield* world.session.command("/review a")).toMatchObject({
        kind: "blocked",
        text: expect.stringContaining("not that")
      })
      yield* world.session.command("/review b")
      expect(world.seen()).toMatch(/a checklist\nReview b\./)
      expect(world.payloads("UserPromptSubmit")).toMatchObject([{ prompt: "/review b", expanded_prompt: "Review b." }])
      expect(world.payloads("UserPromptExpansion")[1]).toMatchObject({
        command_name: "review",
        command_args: "b",
        prompt: "/review b"
      })
    })
  )
})

describe("a skill's hooks", () => {
  const skill = `---
name: careful
description: Takes care.
hooks:
  PreToolUse:
    - matcher: Bash
      hooks:
        - { type: command, command: always }
        - { type: command, command: just-once, once: true }
---
Take care.`
  const invoke = { tool: "skill", input: { name: "careful" } }
  const turn = (folder, more = {}) =>
    afterTurn([], {
      replies: {},
      parts: [SkillFiles.plugin, SkillTool.plugin],
      script: [touch, [invoke, invoke], touch, touch],
      ...more,
      files: { [`${folder}/.claude/skills/careful/SKILL.md`]: skill, ...more.files }
    })

  it.scopedLive("run from its invocation on, loaded once, with once honoured", () =>
    Effect.gen(function* () {
      const world = yield* turn("home")
      expect(world.ran()).toEqual(["always", "just-once", "always"])
      expect(world.requests[0].action.env.CLAUDE_PLUGIN_ROOT).toBe(world.at("home/.claude/skills/careful"))
    })
  )

  const resumed = Effect.fnUntraced(function* (folder, meanwhile = (_world) => {}, settings = {}) {
    const world = yield* turn(folder, {
      script: [invoke, touch, "done", touch],
      parts: [SkillFiles.plugin, SkillTool.plugin, skills],
      settings
    })
    yield* world.session.close()
    meanwhile(world)
    const before = world.requests.length
    const session = yield* world.sessions.resume(world.session.id)
    yield* session.prompt("again")
    return { since: world.requests.slice(before).map(({ label }) => label), warnings: world.warnings }
  })

  it.scopedLive("come back with a resumed session, but for one that was to run once", () =>
    Effect.gen(function* () {
      expect(yield* resumed("home")).toEqual({ since: ["always"], warnings: [] })
    })
  )

  it.scopedLive("are said to be off if the skill has gone or lost its trust meanwhile", () =>
    Effect.gen(function* () {
      const gone = yield* resumed("home", ({ at }) => fs.rmSync(at("home/.claude/skills"), { recursive: true }))
      expect(gone).toEqual({ since: [], warnings: [expect.stringContaining("careful/SKILL.md are off")] })

      let trusted = true
      const distrusted = yield* resumed("repo", () => (trusted = false), { trusts: () => Effect.sync(() => trusted) })
      expect(distrusted).toEqual({ since: [], warnings: [expect.stringContaining("Skipped the hooks in repo/")] })
    })
  )

  it.scopedLive("need trust in a workspace", () =>
    Effect.gen(function* () {
      const untrusted = yield* turn("repo")
      expect(untrusted.ran()).toEqual([])
      expect(untrusted.warnings.join()).toContain("Skipped the hooks in repo/.claude/skills/careful/SKILL.md")
      expect((yield* turn("repo", { settings: { trusts: () => Effect.succeed(true) } })).ran()).toHaveLength(3)
    })
  )
})
