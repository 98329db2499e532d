import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { Instructions, Registry } from "../../../src/index.js"
import * as JobTools from "../../../src/layers/plugins/jobs/JobTools.js"
import { server } from "../../../src/mcp.js"
import { FakeApproval, FakeMcpSupervisor } from "../../../src/testing.js"
import { eventsOf, resultsOf, standing } from "../../support/sessions.js"
import { afterTurn, bash, each, eventually, group, hookWorld, specific, touch } from "./world.js"

const asking = { rules: { ask: ["bash"] } }
const request = (decision) => specific("PermissionRequest", { decision })
const context = (event, additionalContext) => specific(event, { additionalContext })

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
