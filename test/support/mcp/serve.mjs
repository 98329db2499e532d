// A stdio MCP server with no SDK, so that it can break any rule.
import { createInterface } from "node:readline"

export const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`)

export const text = (words) => ({ content: [{ type: "text", text: words }] })

export const never = new Promise(() => {})

const waiting = new Map()

/** Makes a request of the client. */
export const ask = (method, params) =>
  new Promise((resolve) => {
    const id = `ask-${waiting.size}`
    waiting.set(id, resolve)
    send({ id, method, params })
  })

const modern = process.argv.includes("--modern")

/** A tool gets its arguments and the whole message. `methods` replaces the handler of any method or notification. */
export const serve = async ({ tools = {}, methods = {}, capabilities = { tools: {} }, instructions } = {}) => {
  const handlers = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities,
      instructions,
      serverInfo: { name: "test", version: "1" }
    }),
    ...(modern && {
      "server/discover": () => ({
        supportedVersions: ["2026-07-28"],
        capabilities,
        instructions,
        ttlMs: 0,
        cacheScope: "private"
      })
    }),
    "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
    "tools/call": async (params, message) => {
      const result = await tools[params.name](params.arguments, message)
      return typeof result === "string" ? text(result) : result
    },
    ...methods
  }
  const handle = async (message) => {
    const { id, method, params = {} } = message
    if (method === undefined) return waiting.get(id)(message.result ?? message.error)
    if (modern && method === "initialize" && !methods.initialize) {
      return send({ id, error: { code: -32022, message: "Unsupported", data: { supported: ["2026-07-28"] } } })
    }
    const given = await handlers[method]?.(params, message)
    const result = modern && given ? { resultType: "complete", ...given } : given
    if (id !== undefined) send(result ? { id, result } : { id, error: { code: -32601, message: "Method not found" } })
  }
  for await (const line of createInterface({ input: process.stdin })) void handle(JSON.parse(line))
}
