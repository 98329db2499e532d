import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { repairSchema } from "../../../src/layers/mcp/session/repairSchema.js"
import * as Mcp from "../../../src/mcp.js"
import { mcpSession, mcpToolsIn, stdioServer } from "../../support/mcp/sessions.js"
import { toolFault } from "../../support/modelServer.js"
import { resultsOf } from "../../support/sessions.js"

/** Lists these tools, and answers every call with what it was sent. */
const listing = (tools: Array<unknown>, name?: string) =>
  Mcp.server(
    stdioServer(
      `serve({ methods: {
        "tools/list": () => ({ tools: ${JSON.stringify(tools)} }),
        "tools/call": ({ name, arguments: args }) => text(name + " " + JSON.stringify(args))
      } })`,
      name
    )
  )

const named = (...names: Array<string>) => names.map((name) => ({ name, inputSchema: { type: "object" } }))

const repaired = (schema: Record<string, unknown>) => Either.getOrThrow(repairSchema(schema)).schema

it.scopedLive("folds a union at the root of a schema, and withholds only a tool that takes no object", () =>
  Effect.gen(function* () {
    const properties = { a: { type: "string" }, b: { type: "string" } }
    const { model, notices } = yield* mcpSession([
      listing([
        {
          name: "either",
          inputSchema: { type: "object", properties, anyOf: [{ required: ["a"] }, { required: ["b"] }] }
        },
        { name: "scalar", inputSchema: { type: "string" } }
      ])
    ])
    const { tools } = model.requests[0]
    expect(toolFault([...tools])).toBeUndefined()
    expect(mcpToolsIn(tools)).toEqual(["mcp__srv__either"])
    expect(tools.find(({ name }) => name === "mcp__srv__either")?.parameters).toEqual({ type: "object", properties })
    expect(notices).toEqual([
      'MCP server srv: The tool "scalar" is left out: its input schema does not describe an object.'
    ])
  })
)

it.scopedLive("fills in sparse schemas at every depth, renames odd arguments, and keeps the original", () =>
  Effect.gen(function* () {
    const inputSchema = {
      type: "object",
      properties: { xs: { type: "array" }, $top: { type: "object" } },
      required: ["$top"]
    }
    const { session, server, call } = yield* mcpSession([listing([...named("bare"), { name: "sparse", inputSchema }])])
    const [bare, sparse] = session.tools
      .filter(({ name }) => name.startsWith("mcp__"))
      .map(({ parameters }) => parameters)
    const [top] = sparse.required as Array<string>
    expect(top).toMatch(/^_top_[0-9a-f]{12}$/)
    expect(bare).toEqual({ type: "object", properties: {} })
    expect(sparse.properties).toEqual({ xs: { type: "array", items: {} }, [top]: { type: "object", properties: {} } })
    expect(server.catalog?.tools[1].inputSchema).toEqual(inputSchema)
    expect(yield* call("mcp__srv__sparse", { [top]: {}, xs: [1] })).toBe('sparse {"$top":{},"xs":[1]}')
  })
)

it("repairs references, older drafts and plain mistakes", () => {
  const kind = (value: string) => ({ properties: { kind: { const: value }, [value]: {} }, required: ["kind", value] })
  expect(repaired({ oneOf: [{ $ref: "#/$defs/A" }, kind("b")], $defs: { A: kind("a") } })).toMatchObject({
    properties: { kind: { anyOf: [{ const: "a" }, { const: "b" }] }, a: {}, b: {} },
    required: ["kind"]
  })
  expect(repaired({ allOf: [{ $ref: "#" }, { $ref: "#" }, { required: ["a"] }], required: ["b"] }).type).toBe("object")
  const properties = {
    pair: { type: "array", items: [{ type: "string" }, { type: "number" }] },
    old: { type: "number", required: true, minimum: 0, exclusiveMinimum: true, description: null },
    lost: { $ref: "#/$defs/Missing" },
    type: { type: "str", enum: [], default: null },
    word: "string"
  }
  expect(repaired({ $schema: "http://json-schema.org/draft-04/schema#", properties })).toEqual({
    type: "object",
    properties: {
      pair: { type: "array", items: { anyOf: [{ type: "string" }, { type: "number" }] } },
      old: { type: "number", minimum: 0 },
      lost: {},
      type: { default: null },
      word: {}
    }
  })
  const deep = Array.from({ length: 5_000 }).reduce<Record<string, unknown>>((items) => ({ items }), {})
  expect(repairSchema(deep)).toEqual(Either.left("its input schema is nested more than 64 deep."))
})

it("names tools as dsh does", () => {
  expect(Mcp.toolNameOf("github", "create_issue")).toBe("mcp__github__create_issue")
  expect(Mcp.toolNameOf("srv", "admin.reset")).toBe("mcp__srv__admin_reset_3b185f786768")
  expect(Mcp.toolNameOf("srv", "a".repeat(70))).toBe(`mcp__srv__${"a".repeat(41)}_cf875271ff33`)
})

it.scopedLive("shortens a name that its prefix makes too long, and calls the tool by its own name", () =>
  Effect.gen(function* () {
    const [server, one, two] = ["s".repeat(30), `${"t".repeat(31)}1`, `${"t".repeat(31)}2`]
    const { toolNames, call } = yield* mcpSession([listing(named(two, one), server)])
    expect(toolNames().map(({ length }) => length)).toEqual([64, 64])
    expect(yield* call(Mcp.toolNameOf(server, one))).toBe(`${one} {}`)
    expect(yield* call(Mcp.toolNameOf(server, two))).toBe(`${two} {}`)
  })
)

it.scopedLive("keeps cleaned names apart, and offers none of a server's tools if one name is taken", () =>
  Effect.gen(function* () {
    const { toolNames, call, notices } = yield* mcpSession([
      listing(named("a.b", "a_b", "b__c"), "a"),
      listing(named("other", "c"), "a__b")
    ])
    expect(toolNames()).toEqual(["mcp__a__a_b", Mcp.toolNameOf("a", "a.b"), "mcp__a__b__c"])
    expect(yield* Effect.forEach(toolNames(), (name) => call(name))).toEqual(["a_b {}", "a.b {}", "b__c {}"])
    expect(notices.join()).toContain(
      "MCP server a__b: None of its tools is offered, since the name mcp__a__b__c belongs"
    )
  })
)

it.scopedLive("judges each definition alone", () =>
  Effect.gen(function* () {
    const dangling = { type: "object", properties: { x: { $ref: "#/$defs/X" } } }
    const { toolNames, notices, call } = yield* mcpSession([
      listing([
        ...named("good"),
        { name: "dangling", inputSchema: { type: "object" }, outputSchema: dangling },
        { name: "empty", inputSchema: {}, description: null },
        { name: "broken", inputSchema: "none" },
        { name: "task", inputSchema: {}, execution: { taskSupport: "required" } },
        7
      ])
    ])
    expect(toolNames()).toEqual(["mcp__srv__dangling", "mcp__srv__empty", "mcp__srv__good"])
    expect(yield* call("mcp__srv__dangling")).toBe("dangling {}")
    expect(notices.map((notice) => /The tool (".*?") is left out/.exec(notice)?.[1])).toEqual([
      '"broken"',
      '"task"',
      '""'
    ])
  })
)

it.scopedLive("follows any cursor, and stops at one that it has seen or at the limit", () =>
  Effect.gen(function* () {
    const paging = (name: string, page: string) =>
      Mcp.server(stdioServer(`let n = 0\nserve({ methods: { "tools/list": ({ cursor }) => (n++, ${page}) } })`, name))
    const { toolNames, notices } = yield* mcpSession(
      [
        paging("same", '{ tools: [{ name: "t" }], nextCursor: "again" }'),
        paging("blank", '{ tools: [{ name: "t" }], nextCursor: "" }'),
        paging(
          "once",
          'cursor === "" ? { tools: [{ name: "u" }], nextCursor: null } : { tools: [{ name: "t" }], nextCursor: "" }'
        ),
        paging("fresh", '{ tools: [{ name: "t" + n }], nextCursor: "c" + n }')
      ],
      { limits: { mcpListPages: 3 } }
    )
    expect(toolNames().map((name) => name.slice(5))).toEqual([
      "blank__t",
      "fresh__t1",
      "fresh__t2",
      "fresh__t3",
      "once__t",
      "once__u",
      "same__t"
    ])
    expect(notices).toEqual(["MCP server fresh: Its list of tools is cut at 3 pages (limits.mcpListPages)."])
  })
)

it.scopedLive("follows list_changed by the next step, and keeps the old list if the new one cannot be read", () =>
  Effect.gen(function* () {
    const config = stdioServer(`
      const changed = () => send({ method: "notifications/tools/list_changed" })
      const tools = {
        login: () => (tools.secret = () => "found", changed(), "welcome"),
        spoil: () => (spoilt = true, changed(), "spoilt")
      }
      let spoilt = false
      serve({ tools, methods: { "tools/list": () => !spoilt && { tools: Object.keys(tools).map((name) => ({ name })) } } })`)
    const script = [...["login", "secret", "spoil", "secret"].map((name) => ({ tool: `mcp__srv__${name}` })), "Done."]
    const { model, session, notices } = yield* mcpSession([Mcp.server(config)], { script })
    expect(model.requests.map(({ tools }) => mcpToolsIn(tools).length)).toEqual([2, 3, 3, 3, 3])
    expect(resultsOf(session)).toEqual(["welcome", "found", "spoilt", "found"])
    expect(notices.join()).toContain("Its changed list could not be read, so the old one stays")
  })
)
