import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { outputFault } from "../../../src/layers/mcp/session/checkOutput.js"
import * as Mcp from "../../../src/mcp.js"
import { mcpSession, stdioServer } from "../../support/mcp/sessions.js"

const object = (properties, more = {}) => ({ type: "object", properties, ...more })

it.scopedLive("reports a result that does not fit its tool's output schema, and keeps what it says", () =>
  Effect.gen(function* () {
    const tools = [{ name: "count", outputSchema: object({ n: { type: "integer" } }) }]
    const { outcome, call } = yield* mcpSession([
      Mcp.server(
        stdioServer(`serve({ methods: {
          "tools/list": () => ({ tools: ${JSON.stringify(tools)} }),
          "tools/call": ({ arguments: result }) => ({ content: [], ...result })
        } })`)
      )
    ])
    const name = "mcp__srv__count"
    expect(yield* outcome(name, { structuredContent: { n: 1 } })).toMatchObject({ isError: false })
    expect(yield* outcome(name, {})).toMatchObject({ isError: true, code: "MCP_INVALID_OUTPUT" })
    expect(yield* outcome(name, { isError: true })).toMatchObject({ code: "MCP_TOOL_ERROR" })
    expect(yield* call(name, { structuredContent: { n: "one" } })).toMatch(
      /^{"n":"one"}\s*\[The tool ran, .*structuredContent.n must be integer, not string.\]$/
    )
  })
)

const node = { ...object({ next: { anyOf: [{ $ref: "#" }, { type: "null" }] } }), required: ["next"] }

it.each([
  [object({}, { required: ["a"] }), {}, "structuredContent.a is missing"],
  [object({}, { additionalProperties: false }), { a: 1 }, "structuredContent.a is not expected"],
  [object({ a: { items: { enum: [1, 2] } } }), { a: [1, 3] }, "structuredContent.a[1] must be one of [1,2]"],
  [{ allOf: [{}, { type: ["string", "null"] }] }, 1, "structuredContent must be string or null, not number"],
  [node, { next: { next: 1 } }, "structuredContent.next fits none of its forms"],
  [node, { next: { next: null } }, undefined],
  [object({ a: { type: "string", nullable: true } }), { a: null }, undefined],
  [object({}, { additionalProperties: false, patternProperties: { "^a": {} } }), { a: 1 }, undefined],
  [object({ x: { $ref: "#/$defs/X" }, y: { type: "uint64" } }), { x: 1, y: 1 }, undefined],
  [{ type: "string", pattern: "^(a+)+$" }, `${"a".repeat(100)}!`, undefined],
  [{ allOf: [{ $ref: "#" }, { $ref: "#" }] }, {}, undefined]
])("checks what it understands of a schema, and ends whatever the schema (%#)", (schema, value, fault) => {
  expect(outputFault(schema, value)).toBe(fault)
})
