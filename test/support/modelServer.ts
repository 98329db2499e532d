// What the strict mocks of the three model protocols have in common.
import { once } from "node:events"
import * as http from "node:http"
import type { AddressInfo } from "node:net"
import { onTestFinished } from "vitest"

/** A request's parsed JSON. */
export type Body = ReturnType<typeof JSON.parse>

/** A string as `input` is sent as it is, so it can be broken JSON. */
export type Part = string | { reasoning: string } | { tool: string; input?: object | string; id?: string }

/** Takes over the response, to play a fault. */
export type Raw = { raw: (response: http.ServerResponse) => unknown }

export type Reply = Part | Array<Part> | Raw

type Answerer = (body: Body) => Reply | Promise<Reply>

/** Steps are played in order, and then the model says "done". A single function answers every request. */
export type Script = Array<Reply | Answerer> | Answerer

export const status = (code: number, body: unknown, headers: Record<string, string> = {}): Raw => ({
  raw: (response) =>
    response
      .writeHead(code, { "content-type": "application/json", ...headers })
      .end(typeof body === "string" ? body : JSON.stringify(body))
})

export const sse = (event: Body) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`

export const startStream = (response: http.ServerResponse, type = "text/event-stream") =>
  response.writeHead(200, { "content-type": type })

/** These events, then a clean close. */
export const events = (...all: Array<object>): Raw => ({
  raw: (response) => startStream(response).end(all.map(sse).join(""))
})

export const argumentsOf = ({ input = {} }: { input?: object | string }) =>
  typeof input === "string" ? input : JSON.stringify(input)

export const halves = (text: string) => {
  const characters = Array.from(text)
  return [characters.slice(0, characters.length >> 1).join(""), characters.slice(characters.length >> 1).join("")]
}

/** Listens on loopback until the test ends, and gives the origin. */
export const listen = async (server: http.Server) => {
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}

export interface Protocol {
  path: string
  /** Why the real provider would answer 400, if it would. */
  fault: (body: Body, headers: http.IncomingHttpHeaders) => string | undefined
  /** How the provider words that, if not as Anthropic and OpenAI do. */
  refusal?: (fault: string) => unknown
  /** A larger request gets a 413. */
  maxBytes?: number
  contentType?: string
  /** An answer that takes the place of the script's next step, such as a 401. */
  intercept?: (body: Body, headers: http.IncomingHttpHeaders) => Raw | undefined
  stream: (parts: Array<Part>, body: Body) => string | Buffer
  routes?: Record<string, (body: Body) => Raw>
}

const isWellFormed = (value: unknown): boolean =>
  typeof value === "string"
    ? value.isWellFormed()
    : Object.entries(value ?? {})
        .flat()
        .every(isWellFormed)

export const serveModel = async (protocol: Protocol, script: Script) => {
  /** The requests that reached the script. */
  const requests: Array<Body> = []
  const headers: Array<http.IncomingHttpHeaders> = []
  /** Why each malformed request was refused. */
  const refusals: Array<string> = []
  let connections = 0

  const answer = async (request: http.IncomingMessage, body: Body, bytes: number): Promise<Reply> => {
    const { pathname } = new URL(request.url ?? "", "http://mock")
    if (pathname !== protocol.path) {
      return protocol.routes?.[pathname]?.(body) ?? status(404, { error: { message: `no route ${pathname}` } })
    }
    if (bytes > (protocol.maxBytes ?? Infinity)) {
      refusals.push("too large")
      return status(413, {
        type: "error",
        error: { type: "request_too_large", message: "Request exceeds the maximum size" }
      })
    }
    const fault = isWellFormed(body) ? protocol.fault(body, request.headers) : "half of a character"
    if (fault !== undefined) {
      refusals.push(fault)
      return status(
        400,
        protocol.refusal?.(fault) ?? { type: "error", error: { type: "invalid_request_error", message: fault } }
      )
    }
    const intercepted = protocol.intercept?.(body, request.headers)
    if (intercepted !== undefined) return intercepted
    const step = typeof script === "function" ? script : (script[requests.length] ?? "done")
    requests.push(body)
    headers.push(request.headers)
    return typeof step === "function" ? step(body) : step
  }

  const server = http.createServer((request, response) => {
    let text = ""
    request.setEncoding("utf8").on("data", (piece) => (text += piece))
    request.on("end", async () => {
      const body = JSON.parse(text || "{}")
      const reply = await answer(request, body, Buffer.byteLength(text))
      if (typeof reply === "object" && "raw" in reply) await reply.raw(response)
      else startStream(response, protocol.contentType).end(protocol.stream([reply].flat(), body))
    })
  })
  server.on("connection", () => connections++)
  const origin = await listen(server)
  return { origin, baseUrl: `${origin}/v1`, requests, headers, refusals, connections: () => connections }
}

export const toolFault = (tools: Array<{ name: string; parameters: Body }>) => {
  if (new Set(tools.map(({ name }) => name)).size < tools.length) return "two tools share a name"
  for (const { name, parameters } of tools) {
    if (!/^[\w-]{1,64}$/.test(name)) return `invalid tool name ${name}`
    if (parameters?.type !== "object" || !parameters.properties) return `${name}: parameters must be an object`
    if (parameters.anyOf || parameters.oneOf || parameters.allOf) return `${name}: a union at the root of parameters`
  }
}

export const isJsonObject = (text: string) => {
  try {
    return JSON.parse(text).constructor === Object
  } catch {
    return false
  }
}
