// Connects to an MCP server and opens a session that is offered all its tools.
import assert from "node:assert/strict"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { Host, Preset, Sessions } from "../../dist/node/index.js"
import * as Mcp from "../../dist/node/mcp.js"
import { ScriptedModel } from "../../dist/node/testing.js"
import { cpuMs, finish, job } from "./worker.mjs"

const offer = async (count) => {
  const args = [path.join(import.meta.dirname, "../mcpServer.mjs"), String(count)]
  const server = Mcp.server({ serverName: "many", transport: "stdio", command: process.execPath, args })
  const model = ScriptedModel.make(["Seen."])
  await Effect.flatMap(Sessions.open(), (session) => session.prompt("Go.")).pipe(
    Effect.scoped,
    Effect.provide(Host.layer({ model, presets: [Preset.make("bench", [server])] })),
    Effect.runPromise
  )
  assert.equal(model.requests[0].tools.filter(({ name }) => name.startsWith("mcp__many__")).length, count)
}

// The first host loads the MCP client.
await offer(1)
const before = cpuMs()
await offer(job.tools)
finish({ cpu: cpuMs() - before })
