import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as TestClock from "effect/TestClock"
import { Preset, Registry, type SessionHandle, Tool } from "../../../src/index.js"
import * as Mcp from "../../../src/mcp.js"
import { FakeApproval, FakeMcpConnector, FakeMcpSupervisor, FakeQuestions } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { mcpHost, mcpSession, mcpToolsIn, stdioServer } from "../../support/mcp/sessions.js"
import { resultsOf, standing } from "../../support/sessions.js"

const local = (serverName: string, more: Partial<Mcp.ServerConfig> = {}) =>
  Mcp.server({ serverName, command: "unused", ...more })

const echo = { tools: { echo: () => "echo" } }

it.scoped("shares a connection by preset, by workspace or not at all, and closes each in its time", () =>
  Effect.gen(function* () {
    const fake = FakeMcpConnector.make({ remote: echo, local: echo, own: echo })
    const counts = () => ["remote", "local", "own"].map((name) => fake.connected.filter((each) => each === name).length)
    yield* Effect.gen(function* () {
      const remote = Mcp.server({ serverName: "remote", url: "http://127.0.0.1/unused" })
      const { open } = yield* mcpHost([remote, local("local"), local("own", { lifetime: "session" })], {
        overrides: fake.layer
      })
      const [one, two] = [tempFolder(), tempFolder()]
      const sessions = yield* Effect.forEach([one, one, two], (workspace) => open({ workspace }))
      yield* Effect.forEach(sessions, (session) => session.prompt("Go."))
      expect(counts()).toEqual([1, 2, 3])
      yield* Effect.forEach(sessions.slice(1), (session) => session.close())
      expect(counts()).toEqual([1, 2, 1])
      yield* TestClock.adjust("1 minute")
      expect(counts()).toEqual([1, 1, 1])
    }).pipe(Effect.scoped)
    expect(fake.connected).toEqual([])
  })
)

it.scoped("starts servers in parallel, and the first request waits for them up to the start-up timeout", () =>
  Effect.gen(function* () {
    const fake = FakeMcpSupervisor.make({ a: { hangs: true }, b: { hangs: true }, c: echo })
    const { open, model, notices, waits } = yield* mcpHost([local("a"), local("b"), local("c")], {
      overrides: fake.layer
    })
    const turn = yield* Effect.fork((yield* open()).prompt("Go."))
    yield* TestClock.adjust("29 seconds")
    expect([fake.attempts.map(({ at }) => at), model.requests.length]).toEqual([[0, 0, 0], 0])
    yield* TestClock.adjust("1 second")
    yield* turn
    expect(mcpToolsIn(model.requests[0].tools)).toEqual(["mcp__c__echo"])
    expect(notices.toSorted()).toEqual([
      expect.stringMatching(/^MCP server a is off.*not ready in 30s/),
      expect.stringMatching(/^MCP server b is off/)
    ])
    expect(waits).toEqual(["Waiting for MCP servers to start: a, b."])
  })
)

it.scopedLive("publishes tools, instructions and resources together, and takes them away on giving up", () =>
  Effect.gen(function* () {
    const fake = FakeMcpSupervisor.make({
      docs: { ...echo, instructions: " Use {{echo}} and ${HOME}. ", resources: { "doc://a": "Alpha" } },
      wordy: { instructions: "é".repeat(500) }
    })
    const { model, session, call, open } = yield* mcpSession(
      [local("docs"), local("wordy", { maxInstructionBytes: 200 })],
      { overrides: fake.layer }
    )
    const { system } = model.requests[0]
    expect(system).toContain('["docs","wordy"]\n\n### MCP server: docs\n\nUse {{echo}} and ${HOME}.\n\n')
    const wordy = system.slice(system.indexOf("### MCP server: wordy"))
    expect(wordy).toMatch(/^### MCP server: wordy\n\né+\n\[The rest is cut: the limit is 200 bytes/)
    expect(Buffer.byteLength(wordy)).toBeLessThanOrEqual(200)

    expect(yield* call("list_mcp_resources", { server: "docs" })).toBe(
      'MCP server: docs\n{"resources":[{"uri":"doc://a","name":"doc://a"}]}'
    )
    expect(yield* call("read_mcp_resource", { server: "docs", uri: "doc://a" })).toContain('"text":"Alpha"')
    expect(yield* call("list_mcp_resource_templates", { server: "wordy" })).toBe(
      'MCP server: wordy\n{"resourceTemplates":[]}'
    )
    expect(yield* call("read_mcp_resource", { server: "wordy", uri: "doc://a" })).toContain("has no resources")
    expect(yield* call("read_mcp_resource", { server: "dox", uri: "doc://a" })).toContain('It has ["docs","wordy"]')

    yield* Effect.forEach(["docs", "wordy"], fake.crash)
    yield* Effect.repeat(session.command("/mcp"), { until: ({ text }) => !text.includes("connected") })
    yield* session.prompt("Again.")
    expect(model.requests[1]).toMatchObject({ system: "", tools: [] })

    yield* (yield* open()).prompt("A new session tries them again.")
    expect(model.requests[2].system).toBe(system)
  })
)

it.scopedLive("swaps tools between steps, never under a reply that was made for the old ones", () =>
  Effect.gen(function* () {
    const fake = FakeMcpSupervisor.make({ srv: { tools: { old: () => "old" } } })
    const seen: Array<Array<string>> = []
    const host = yield* mcpHost([local("srv")], {
      overrides: fake.layer,
      script: [
        () =>
          Effect.gen(function* () {
            yield* fake.update("srv", { tools: { new: () => "new" } })
            yield* (yield* Mcp.McpSupervisor.visibleTo(session))[0].settled
            yield* session.command("/mcp")
            seen.push(mcpToolsIn(session.tools))
            return { tool: "mcp__srv__new" }
          }).pipe(Effect.orDie),
        { tool: "mcp__srv__new" },
        "Done."
      ]
    })
    const session: SessionHandle = yield* host.open()
    yield* session.prompt("Go.")
    expect(seen).toEqual([["mcp__srv__old"]])
    expect(resultsOf(session)).toEqual([expect.stringContaining("There is no tool named"), "new"])
  })
)

it.scopedLive("asks before a call, and gives a team's own tool its name", () =>
  Effect.gen(function* () {
    const approval = FakeApproval.make({ outcome: "rejected" })
    const fake = FakeMcpSupervisor.make({ srv: echo, rival: { tools: { a: () => "theirs", b: () => "theirs" } } })
    const own = Tool.make("mcp__rival__b", {
      description: "Ours.",
      parameters: Schema.Struct({}),
      execute: () => Effect.succeed("ours")
    })
    const overrides = Layer.merge(fake.layer, approval.layer)
    const script = [[{ tool: "mcp__srv__echo" }, { tool: "mcp__rival__b" }], "Done."]
    const { session, toolNames } = yield* mcpSession([local("srv"), local("rival"), own], {
      overrides,
      script,
      rules: {}
    })
    expect(toolNames()).toEqual(["mcp__rival__b", "mcp__srv__echo"])
    expect(approval.requests).toMatchObject([{ toolName: "mcp__srv__echo", cause: "access" }])
    expect([fake.calls, resultsOf(session)[1]]).toEqual([[], "ours"])
  })
)

it.scopedLive("lets the nearest server of a name win, and follows a change of preset", () =>
  Effect.gen(function* () {
    const fake = FakeMcpSupervisor.make({ srv: { tools: { a: () => "a", b: () => "b" } }, extra: echo })
    const { open, notices } = yield* mcpHost([], {
      overrides: fake.layer,
      plugins: [local("srv", { includeTools: ["a"] })],
      presets: [Preset.make("near", [local("srv", { excludeTools: ["a"] }), local("extra")]), Preset.make("bare", [])]
    })
    const session = yield* open()
    const tools = Effect.map(session.command("/mcp"), () => mcpToolsIn(session.tools))
    expect(yield* tools).toEqual(["mcp__extra__echo", "mcp__srv__b"])
    yield* session.recompose("bare")
    expect(yield* tools).toEqual(["mcp__srv__a"])
    yield* session.recompose("near")
    expect(yield* tools).toEqual(["mcp__extra__echo", "mcp__srv__b"])
    expect(notices).toEqual([])
  })
)

it.scopedLive.each([
  [[local("srv"), local("srv")], 'serverName: An earlier server is named "srv" too.'],
  [[local("down", { failOnStartupError: true })], "MCP server down is required. It is down."],
  [[local("a b")], "serverName: Use 1 to 32 letters"],
  [[Mcp.server({ serverName: "srv", transport: "streamable-http" })], "url: is missing"],
  [
    [Mcp.server({ serverName: "srv", url: "https://me:hunter2@127.0.0.1/" })],
    "url: Put the credentials in an Authorization header"
  ],
  [[local("srv", { reconnect: { initialDelayMs: 60_000 } })], "initialDelayMs (60000) is over maxDelayMs (30000)."],
  [[local("srv", { reconnect: { attempts: 3 } })], "reconnect.attempts: is unexpected"]
])("refuses a row that is wrong (%#)", ([plugins, message]) =>
  Effect.gen(function* () {
    const fake = FakeMcpSupervisor.make({ srv: echo })
    const { open } = yield* mcpHost(plugins, { overrides: fake.layer })
    expect((yield* Effect.flip(open())).message).toContain(message)
    expect(fake.connected).toEqual([])
  })
)

it.scopedLive("starts a dsh row's server in a trusted workspace, and otherwise beside its preset", () =>
  Effect.gen(function* () {
    const { command, args } = stdioServer("serve({ tools: { where: () => process.cwd() } })")
    const row = {
      id: "m",
      name: "@deepseek-ai/dsh-mcp-client",
      config: { transport: "stdio", serverName: "srv", command, args }
    }
    const root = tempFolder({ "mine/agent.cordis.yml": [{ id: "r", name: "@deepseek-ai/dsh-mcp-resources" }, row] })
    const [trusted, clone] = [tempFolder(), tempFolder()]
    const { open } = yield* mcpHost([], {
      presetRoots: [root],
      preset: "mine",
      trusts: (folder) => Effect.succeed(folder === trusted)
    })
    const where = Effect.fnUntraced(function* (workspace: string) {
      const [server] = yield* Mcp.McpSupervisor.visibleTo(yield* open({ workspace }))
      return (yield* server.callTool("where", {})).content[0].text
    })
    expect(yield* Effect.forEach([trusted, clone], where)).toEqual([trusted, path.join(root, "mine")])
  })
)

it.scopedLive("lets a plugin call a server directly as the session starts", () =>
  Effect.gen(function* () {
    const fake = FakeMcpSupervisor.make({ plugin_a_b: echo })
    const early = standing(
      Registry.on("agent/session-start", () =>
        Effect.asVoid(Mcp.McpSupervisor.callTool("plugin:a:b", "echo", { n: 1 }))
      )
    )
    yield* mcpSession([early, local("plugin_a_b", { lifetime: "session" })], { overrides: fake.layer })
    expect([fake.calls, fake.attempts.length]).toEqual([[{ server: "plugin_a_b", tool: "echo", args: { n: 1 } }], 1])
  })
)

it.scopedLive("makes a command of each prompt, which waits for a server that is still starting", () =>
  Effect.gen(function* () {
    const config = stdioServer(`serve({ capabilities: { prompts: {} }, methods: {
      "prompts/list": () => ({ prompts: [
        { name: "Plan Trip", arguments: [{ name: "city", required: true }, { name: "wishes" }] },
        { name: "review", arguments: [{ name: "code" }] }
      ] }),
      "prompts/get": (params) => ({ messages: [{ role: "user", content: text(params.name + JSON.stringify(params.arguments)).content[0] }] })
    } })`)
    const { open, model } = yield* mcpHost([Mcp.server(config)])
    const session = yield* open()
    const sent = (line: string) =>
      Effect.map(session.command(line), () => model.requests.at(-1)?.messages.at(-1)?.content[0])
    expect(yield* sent('/mcp__srv__plan_trip "New York" quiet and cheap')).toMatchObject({
      text: 'Plan Trip{"city":"New York","wishes":"quiet and cheap"}'
    })
    expect(yield* sent("/mcp__srv__plan_trip wishes='a b' Oslo")).toMatchObject({
      text: 'Plan Trip{"wishes":"a b","city":"Oslo"}'
    })
    expect(yield* sent('/mcp__srv__review if (a)\n  say("b")')).toMatchObject({
      text: `review${JSON.stringify({ code: 'if (a)\n  say("b")' })}`
    })
    expect(yield* session.command("/mcp__srv__plan_trip")).toEqual({
      kind: "error",
      text: '"city" is missing. Use: /mcp__srv__plan_trip <city> [wishes]'
    })
  })
)

const form = {
  type: "object",
  properties: {
    age: { type: "integer", minimum: 18 },
    size: { type: "string", oneOf: [{ const: "l", title: "Large" }] },
    gift: { type: "boolean" },
    note: { type: "string", default: "none" }
  },
  required: ["age"]
}

const asking = () =>
  Mcp.server(
    stdioServer(`serve({ tools: {
      order: async () => JSON.stringify(await ask("elicitation/create", { message: "Your order?", requestedSchema: ${JSON.stringify(form)} }))
    } })`)
  )

it.scopedLive("puts a server's form to the person, and asks again about an answer that does not fit", () =>
  Effect.gen(function* () {
    const replies = ["Answer", "twelve", "Large", "No", undefined, "Answer", "12", "Answer", "21", "Decline"]
    const questions = FakeQuestions.make(() => replies.shift())
    const { call, session } = yield* mcpSession([asking()], { overrides: questions.layer })
    expect(JSON.parse(yield* call("mcp__srv__order"))).toEqual({
      action: "accept",
      content: { age: 21, size: "l", gift: false, note: "none" }
    })
    expect(questions.requests[0]).toMatchObject({
      sessionId: session.id,
      questions: [
        { header: "MCP server srv", question: "Your order?" },
        ...["age", "size", "gift", "note"].map((id) => ({ id }))
      ]
    })
    expect(questions.requests.slice(1).map(({ questions: [, { detail }] }) => detail)).toEqual([
      "Give a whole number, such as 42.",
      "Give at least 18."
    ])
    expect(yield* call("mcp__srv__order")).toBe('{"action":"decline"}')
  })
)

it.scopedLive("declines a form when nobody is there, and lets listeners answer and amend", () =>
  Effect.gen(function* () {
    const { call, session } = yield* mcpSession([asking()])
    expect(yield* call("mcp__srv__order")).toBe('{"action":"decline"}')
    yield* session.registry.on("mcp/elicitation", ({ server }) =>
      Effect.succeed({ action: "accept", content: { age: 30, note: server } })
    )
    yield* session.registry.on("mcp/elicitation-result", ({ action, content }) =>
      Effect.succeed({ action, content: { ...content, gift: true } })
    )
    expect(JSON.parse(yield* call("mcp__srv__order")).content).toEqual({ age: 30, note: "srv", gift: true })
  })
)

it.scopedLive("starts required rows together, and fails as soon as one does", () =>
  Effect.gen(function* () {
    const fake = FakeMcpConnector.make({ slow: { hangs: true } })
    const required = { failOnStartupError: true, startupTimeoutMs: 600_000 }
    const { open } = yield* mcpHost([local("slow", required), local("down", required)], { overrides: fake.layer })
    expect((yield* Effect.flip(open())).message).toContain("MCP server down is required.")
    expect(fake.attempts.map(({ server }) => server)).toContain("slow")
    expect(fake.connected).toEqual([])
  })
)
