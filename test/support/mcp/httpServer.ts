import * as http from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import { onTestFinished } from "vitest"
import type { Body } from "../modelServer.js"

export interface Exchange {
  request: http.IncomingMessage
  response: http.ServerResponse
  /** The body as it came, and as JSON if it is that. */
  raw: string
  message: Body
  json: (status: number, body: unknown, headers?: Record<string, string>) => true
  /** Starts an event stream, and gives the means to write to it. */
  stream: () => (message: object, id?: string) => void
}

export const textResult = (words: string) => ({ content: [{ type: "text", text: words }] })

/** A Streamable HTTP server on loopback with the tool `echo`. `intercept` returns true for a request that it took over. */
export const mcpHttpServer = async (intercept: (exchange: Exchange) => unknown = () => false) => {
  const seen: Array<{ method: string; headers: http.IncomingHttpHeaders; message: Body }> = []
  const state = { sessions: 0, known: new Set<unknown>(), unknownSession: 404 }

  const server = http.createServer(async (request, response) => {
    const raw = await text(request)
    const message = raw.startsWith("{") ? JSON.parse(raw) : {}
    seen.push({ method: message.method ?? request.method, headers: request.headers, message })
    const json: Exchange["json"] = (status, body, headers) => {
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))
      return true
    }
    const stream: Exchange["stream"] = () => {
      response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders()
      return (sent, id) =>
        response.write(`${id ? `id: ${id}\n` : ""}data: ${JSON.stringify({ jsonrpc: "2.0", ...sent })}\n\n`)
    }
    if ((await intercept({ request, response, raw, message, json, stream })) === true) return

    const { id, method, params } = message
    const answer = (result: object, headers = {}) => json(200, { jsonrpc: "2.0", id, result }, headers)
    if (method === "initialize") {
      const session = `session-${++state.sessions}`
      state.known.add(session)
      const result = { ...params, capabilities: { tools: {} }, serverInfo: { name: "test", version: "1" } }
      return answer(result, { "mcp-session-id": session })
    }
    if (request.method === "GET") return json(405, {})
    if (!state.known.has(request.headers["mcp-session-id"])) return json(state.unknownSession, {})
    if (id === undefined || method === undefined) return response.writeHead(202).end()
    if (method === "tools/list") return answer({ tools: [{ name: "echo", inputSchema: { type: "object" } }] })
    answer(method === "tools/call" ? textResult(`${params.arguments.text}`) : {})
  })

  const listen = (port: number) => new Promise<void>((resolve) => server.listen(port, "127.0.0.1", resolve))
  const stop = () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections())
  await listen(0)
  const { port } = server.address() as AddressInfo
  onTestFinished(stop)
  const origin = `http://127.0.0.1:${port}`
  const count = (method: string) => seen.filter((each) => each.method === method).length
  return { origin, url: `${origin}/mcp`, seen, state, count, stop, restart: () => listen(port) }
}
