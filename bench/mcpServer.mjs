// An MCP server on standard input and output that only lists tools, as many as its argument says.
import { createInterface } from "node:readline"
import { description, parameters as inputSchema } from "./agent.mjs"

const tools = Array.from({ length: Number(process.argv[2]) }, (_, n) => ({
  name: `tool_${n}`,
  description,
  inputSchema
}))

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "many", version: "1" }
  }),
  "tools/list": () => ({ tools })
}

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line)
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.(params) ?? {} }))
}
