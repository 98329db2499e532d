import * as http from "node:http"
import type { AddressInfo } from "node:net"
import * as path from "node:path"
import { toNodeHandler } from "@modelcontextprotocol/node"
import { createMcpHandler } from "@modelcontextprotocol/server"
import { onTestFinished } from "vitest"
import { makeServer } from "./sdkServer.mjs"

type Options = { legacy?: "reject" }

export const sdkOverStdio = (options: Options = {}) => ({
  command: process.execPath,
  args: [path.join(import.meta.dirname, "sdkServer.mjs"), JSON.stringify(options)]
})

/** `more` names further tools, and can be added to. */
export const sdkOverHttp = async (options: Options = {}) => {
  const more: Array<string> = []
  const methods: Array<unknown> = []
  const handler = createMcpHandler(() => makeServer(more), options)
  const serve = toNodeHandler(handler)
  const server = http.createServer((request, response) => {
    methods.push(request.headers["mcp-method"])
    void serve(request, response)
  })
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve))
  onTestFinished(() => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections()))
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`
  return { url, more, methods, handler, cutStreams: () => server.closeAllConnections() }
}
