import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Message, Sessions, Tool } from "../../../src/index.js"
import * as Mcp from "../../../src/mcp.js"
import { FakeMcpSupervisor, ScriptedModel } from "../../../src/testing.js"
import { mcpHost, mcpSession, mcpToolsIn, stdioServer } from "../../support/mcp/sessions.js"
import { resultsOf } from "../../support/sessions.js"

const fakeWith = (...names: Array<string>) =>
  FakeMcpSupervisor.make({
    srv: { instructions: "Tracks the work.", tools: Object.fromEntries(names.map((name) => [name, () => name])) }
  })

const tracker = () => fakeWith("listIssues", "create_issue", "delete_repo")
const row = (config: Partial<Mcp.ServerConfig> = {}) =>
  Mcp.server({ serverName: "srv", command: "x", toolSearch: "always", ...config })
const search = (query: string, more = {}) => ({ tool: "tool_search", input: { query, ...more } })
const sizeOf = ({ system, tools, messages }: ScriptedModel.ScriptedModel["requests"][number]) =>
  Buffer.byteLength(JSON.stringify({ system, tools, messages }))

it.scopedLive("adds at most 4 kB to the first request for 500 tools, and finds one by its description", () =>
  Effect.gen(function* () {
    const servers = ["billing", "calendar", "documents", "issue-tracker", "warehouse"].map((name) =>
      Mcp.server({
        toolSearch: "always",
        ...stdioServer(
          `const description = (n) => n === 42 && "${name}" === "billing" ? "Refunds a payment." : "Does a thing. ".repeat(20)
          const tools = Array.from({ length: 100 }, (_, n) => ({ name: "operation_" + n, description: description(n) }))
          serve({ instructions: "All about ${name}. ".repeat(200), methods: { "tools/list": () => ({ tools }) } })`,
          name
        )
      })
    )
    const { model } = yield* mcpSession(servers, { script: [search("refund payments"), "Done."] })
    const none = yield* mcpSession([])
    const [first, second] = model.requests
    expect(sizeOf(first) - sizeOf(none.model.requests[0])).toBeLessThan(4_000)
    expect(first.tools.find(({ name }) => name === "tool_search")?.description).toContain(
      "- billing (100): All about billing."
    )
    expect([first, second].map(({ tools }) => mcpToolsIn(tools))).toEqual([[], ["mcp__billing__operation_42"]])
    expect(second.system).toBe(first.system)
  })
)

it.scoped("logs what was found, keeps it after a resume and a changed list, and gives the instructions once", () =>
  Effect.gen(function* () {
    const fake = tracker()
    const script = [
      search("list issue", { limit: 1 }),
      search("mcp__srv__create_issue"),
      search("weather"),
      "Done.",
      "Done."
    ]
    const { open, services, model } = yield* mcpHost([row()], { overrides: fake.layer, script })
    const session = yield* open()
    yield* session.prompt("Go.")
    const results = JSON.stringify(resultsOf(session))
    expect(results.match(/### MCP server: srv/g)).toHaveLength(1)
    expect(results).toContain("No tool matches.")
    expect(session.log.filter(({ type }) => type === "mcp/tools-found").map(({ data }) => data)).toEqual([
      { tools: ["mcp__srv__listIssues"] },
      { tools: ["mcp__srv__create_issue"] }
    ])
    yield* session.close()

    const resumed = yield* Effect.provide(Sessions.resume(session.id), services)
    yield* fake.update("srv", { tools: { listIssues: () => "", create_issue: () => "", added: () => "" } })
    yield* resumed.prompt("Again.")
    expect(mcpToolsIn(model.requests.at(-1)?.tools ?? [])).toEqual(["mcp__srv__create_issue", "mcp__srv__listIssues"])
  })
)

it.scoped("runs a tool that was not found yet, under the rules and listeners of its own name", () =>
  Effect.gen(function* () {
    const fake = tracker()
    const { open } = yield* mcpHost([row()], {
      overrides: fake.layer,
      rules: { allow: ["mcp__srv__listIssues"], deny: ["mcp__srv__delete_repo"] },
      script: [["listIssues", "create_issue", "delete_repo"].map((name) => ({ tool: `mcp__srv__${name}` })), "Done."]
    })
    const session = yield* open()
    const seen: Array<string> = []
    yield* session.registry.on("tools/pre-execute", ({ name }) => Effect.sync(() => void seen.push(name)))
    yield* session.prompt("Go.")
    expect(fake.calls.map(({ tool }) => tool)).toEqual(["listIssues"])
    expect(seen).toEqual(expect.arrayContaining(["mcp__srv__listIssues", "mcp__srv__create_issue"]))
  })
)

it.scoped(
  "lists pinned tools, finds none that a filter hides, and lists all if tool_search is hidden or someone else's",
  () =>
    Effect.gen(function* () {
      const { session, toolNames, outcome } = yield* mcpSession([row({ pinnedTools: ["listIssues"] })], {
        overrides: tracker().layer
      })
      expect(toolNames()).toEqual(["mcp__srv__listIssues"])
      yield* session.registry.hideTools((name) => name.endsWith("delete_repo"))
      yield* session.prompt("Again.")
      expect(Message.textOf((yield* outcome("tool_search", { query: "delete repo" })).content)).toContain(
        "No tool matches."
      )
      yield* session.registry.hideTools((name) => name === "tool_search")
      yield* session.prompt("Again.")
      expect(toolNames()).toEqual(["mcp__srv__create_issue", "mcp__srv__listIssues"])

      const mine = Tool.make("tool_search", {
        description: "Mine.",
        parameters: Schema.Struct({}),
        execute: () => Effect.succeed("mine")
      })
      const other = yield* mcpSession([row(), mine], { overrides: tracker().layer })
      expect([other.toolNames().length, yield* other.call("tool_search")]).toEqual([3, "mine"])
    })
)

it.scoped.each([
  [{ toolSearch: "auto" }, undefined, 1_000, 0],
  [{ toolSearch: "auto" }, undefined, 100_000, 20],
  [{ toolSearch: "auto" }, undefined, undefined, 20],
  [{ toolSearch: "auto" }, "never", 1_000, 20],
  [{}, "auto", 1_000, 0],
  [{}, undefined, 1_000, 20]
] as const)(
  "searches by itself only if asked to, past a tenth of a known window: %j",
  ([usual, toolSearch, contextWindow, listed]) =>
    Effect.gen(function* () {
      const model = ScriptedModel.make(() => "Done.", { contextWindow })
      const fake = fakeWith(...Array.from({ length: 20 }, (_, n) => `tool_${n}`))
      yield* mcpSession([row({ toolSearch }), Mcp.configFiles(usual)], {
        overrides: Layer.merge(fake.layer, model.layer)
      })
      expect(mcpToolsIn(model.requests[0].tools)).toHaveLength(listed)
    })
)
