import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { Scene } from "./Scene.js"

const server = `import { createInterface } from "node:readline"
const tools = ["count_stock", "reindex"].map((name) => ({ name, inputSchema: { type: "object" } }))
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line)
  const answer = (result) => console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
  if (method === "initialize") {
    answer({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "stock", version: "1" } })
  } else if (method === "tools/list") answer({ tools })
  else if (params?.name === "count_stock") answer({ content: [{ type: "text", text: \`12 lamps (process \${process.pid})\` }] })
  else if (params?.name === "reindex") {
    console.error("fatal: the index is corrupt")
    process.exit(1)
  } else if (id !== undefined) answer({})
}
`

const count = { tool: "mcp__stock__count_stock", input: { item: "lamp" } }

export const mcp: Scene = {
  title: "An MCP server crashes, and the session goes on",
  play: Effect.fnUntraced(function* (stage) {
    const config = { mcpServers: { stock: { command: process.execPath, args: ["${workspaceFolder}/stock.mjs"] } } }
    yield* stage.write({ "stock.mjs": server, ".cursor/mcp.json": JSON.stringify(config) })
    yield* stage.say("The server is a real process, and its config is the one that Cursor would read.")
    const session = yield* stage.open({
      flags: { mcpConfig: [path.join(stage.workspace, ".cursor/mcp.json")], allow: ["mcp__stock__*"] },
      script: [
        count,
        { tool: "mcp__stock__reindex" },
        count,
        "There are 12 lamps. Reindexing crashed the server, so I have not tried that again."
      ]
    })
    yield* stage.ask(session, "Count the lamps, reindex, and count them again.")
    yield* stage.say("The crash cost one call, which was not sent twice. The next one waited for a new process.")
    yield* stage.ask(session, "/mcp")
  })
}
