import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Subagent from "../../../src/layers/plugins/subagents/Subagent.js"
import { FakeShell } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { openTools, standardTools } from "../../support/tools.js"

const write = { file_path: "a", content: "" }
const overrides = FakeShell.make({ stderr: "Read-only file system", exitCode: 1 }).layer

it.scopedLive.each(["ask", "never"])(
  "under policy %s, a refusal suggests an escalation only if one can be asked",
  (approval) =>
    Effect.gen(function* () {
      const { call, bash } = yield* openTools(tempFolder(), { sandbox: "read-only", approval, overrides })
      for (const { text } of [yield* call("write", write), yield* bash("touch a")]) {
        const [invites, forbids] = ["call again once", "do not work around it"].map((part) => text.includes(part))
        expect([invites, forbids]).toEqual([approval === "ask", approval === "never"])
      }
    })
)

it.scopedLive("a refused call forbids working around it, and a subagent is sent to the agent that started it", () =>
  Effect.gen(function* () {
    const tools = [...standardTools, Subagent.plugin.with({ provider: "spawn" })]
    const { call } = yield* openTools(tempFolder(), { tools, rules: { ask: ["write"] } })
    expect((yield* call("write", write)).text).toMatch(/Do not work around this\..*say in your answer/)
    const prompt = JSON.stringify({ tool: "write", input: write })
    expect((yield* call("subagent", { description: "Write", prompt })).text).toContain("the agent that started you")
  })
)
