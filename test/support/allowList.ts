import { once } from "node:events"
import * as http from "node:http"
import { onTestFinished } from "vitest"
import { systemProgram } from "./systemProgram.js"
import { hasSandbox } from "./tools.js"

export const canLimitNetwork =
  process.platform === "linux" &&
  hasSandbox &&
  systemProgram("nsenter", "sudo apt install util-linux") !== undefined &&
  systemProgram("curl", "sudo apt install curl") !== undefined

/** A server on the host's loopback. By default it answers with the Host that it was asked for, and the body. */
export const site = async (handler?: http.RequestListener, address = "127.0.0.1") => {
  const seen: Array<string> = []
  const server = http.createServer(async (request, response) => {
    seen.push(`${request.method} ${request.url}`)
    if (handler) return handler(request, response)
    response.setHeader("content-type", "text/plain")
    response.end(`${request.headers.host} answers${Buffer.concat(await request.toArray())}\n`)
  })
  await once(server.listen(0, address), "listening")
  onTestFinished(() => server.close().closeAllConnections())
  return { server, seen, port: server.address().port as number }
}
