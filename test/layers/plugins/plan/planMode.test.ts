import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  type Access,
  AutoCompaction,
  CompactCommand,
  isPlanning,
  Message,
  type ModelRequest,
  PlanMode,
  Registry,
  type SessionHandle,
  Tool,
  ToolCall
} from "../../../../src/index.js"
import { ScriptedModel } from "../../../../src/testing.js"
import { agentWorld } from "../../../support/agent.js"
import { resultsOf, standing, userTexts } from "../../../support/sessions.js"

/** Answers with the sandbox mode that it was given. */
const probe = (name: string, access?: Access) =>
  Tool.make(name, {
    description: "",
    access,
    parameters: Schema.Struct({ wider: Schema.optional(Schema.Boolean) }),
    escalation: ({ wider }) => (wider ? { mode: "danger-full-access", justification: "please" } : undefined),
    execute: () => Effect.flatMap(ToolCall, ({ confinement }) => Effect.map(confinement, ({ mode }) => mode))
  })

const probes = [probe("shell", "confined"), probe("write", "confined"), probe("deploy"), probe("mcp", "external")]
const modeIn = (session: SessionHandle) =>
  Effect.map(session.callTool("shell", {}, { caller: "test" }), ({ content }) => Message.textOf(content))

it.scoped("holds every call to read-only, whatever the permissions, rules and other listeners allow", () =>
  Effect.gen(function* () {
    const lenient = standing(Registry.on("tools/pre-execute", () => Effect.succeed({ decision: "allow" as const })))
    const plan = PlanMode.plugin.with({ readOnlyTools: ["docs"] })
    const { session, call } = yield* agentWorld([plan, lenient, ...probes, probe("docs", "external")], {
      settings: () => ({ permission: "danger-full-access", rules: { allow: ["*"] } })
    })
    yield* session.command("/plan")
    expect([yield* call("shell"), yield* call("docs")]).toEqual(["read-only", "read-only"])
    for (const name of ["write", "deploy", "mcp"]) expect(yield* call(name)).toMatch(/^Error: Plan mode is on/)
    expect(yield* call("shell", { wider: true })).toContain("cannot leave that sandbox")
    yield* session.command("/plan off")
    for (const { spec } of probes) expect(yield* call(spec.name)).toBe("danger-full-access")
  })
)

it.scoped("ends only when the person accepts, and passes on what else they say", () =>
  Effect.gen(function* () {
    const replies = ["Keep planning", "Add a test first", undefined, "Accept"]
    const shown: Array<unknown> = []
    const round = (n: number) => [{ tool: "exit_plan_mode", input: { plan: `# Plan ${n}` } }, { tool: "shell" }]
    const model = ScriptedModel.make([...[0, 1, 2, 3, 4].map(round), "done"])
    const { session } = yield* agentWorld([PlanMode.plugin, ...probes], {
      model,
      person: ({ detail }) => replies[shown.push(detail) - 1]
    })
    yield* session.command("/plan rename it")
    const results = resultsOf(session)
    expect(shown).toEqual(["# Plan 0", "# Plan 1", "# Plan 2", "# Plan 3"])
    expect(results.filter((_, n) => n % 2 === 1).join()).toBe(
      "read-only,read-only,read-only,workspace-write,workspace-write"
    )
    expect(results[2]).toContain("Add a test first")
    expect(results[8]).toContain("Plan mode is off")
    const lastWord = (request: ModelRequest) => userTexts(request).findLast((text) => /plan mode/i.test(text))
    expect(model.requests.map((request) => lastWord(request)?.split("\n")[0])).toEqual([
      ...Array(4).fill("# Plan mode"),
      ...Array(2).fill("Plan mode is off.")
    ])
    expect(userTexts(model.requests[5])).toHaveLength(3)
    expect(new Set(model.requests.map(({ system }) => system)).size).toBe(1)
  })
)

it.scoped("stays on with nobody to ask, over resume and fork, and holds subagents", () =>
  Effect.gen(function* () {
    const { session, sessions, call } = yield* agentWorld([PlanMode.plugin, ...probes])
    const child = yield* sessions.delegate(session)
    expect(yield* modeIn(child)).toBe("workspace-write")
    yield* session.command("/plan")
    expect(yield* call("exit_plan_mode", { plan: "x" })).toContain("still on")
    expect(yield* modeIn(child)).toBe("read-only")
    yield* session.close()
    const resumed = yield* sessions.resume(session.id, { permission: "danger-full-access" })
    expect(isPlanning(resumed)).toBe(true)
    expect([yield* modeIn(resumed), yield* modeIn(yield* sessions.fork(session.id))]).toEqual([
      "read-only",
      "read-only"
    ])
  })
)

it.scoped("cannot be left by changing to a preset that would not enforce it", () =>
  Effect.gen(function* () {
    const { session } = yield* agentWorld([PlanMode.plugin, ...probes])
    yield* session.command("/plan")
    expect(yield* Effect.flip(session.recompose("minimal"))).toMatchObject({ reason: "locked" })
    expect(yield* modeIn(session)).toBe("read-only")
  })
)

it.scoped("is told again after a summary, and in its own words to a subagent", () =>
  Effect.gen(function* () {
    const { session, sessions, lastRequest } = yield* agentWorld([
      PlanMode.plugin,
      AutoCompaction.plugin,
      CompactCommand.plugin
    ])
    const told = () => userTexts(lastRequest()).filter((text) => text.startsWith("# Plan mode"))
    yield* session.command("/plan look")
    yield* session.command("/compact")
    yield* session.prompt("More.")
    expect(told()).toEqual([expect.stringContaining("exit_plan_mode")])
    yield* (yield* sessions.delegate(session, { fork: true })).prompt("Search.")
    expect(told().at(-1)).toContain("report what you find")
  })
)
