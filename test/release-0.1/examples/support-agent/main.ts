// A support agent for many shops, behind an ordinary Node server.
import * as NodeSdk from "@effect/opentelemetry/NodeSdk"
import { ConsoleSpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base"
import { ApprovalAnswer, Host, Model } from "bridle"
import { Effect, Layer, ManagedRuntime, Schema } from "effect"
import { createServer, type IncomingMessage } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { Chats, support } from "./agent.js"
import { Desk, RefundApproval } from "./approvals.js"
import { logins, Orders } from "./shops.js"

const { MODEL = "", MODEL_URL, STATE = "state", PORT = "3000" } = process.env

const HostLive = Layer.unwrapEffect(
  Effect.map(Model.fromName(MODEL, { baseUrl: MODEL_URL }), (model) =>
    Host.layer({ model, home: STATE, presets: [support], overrides: RefundApproval })
  )
)

// Any OpenTelemetry exporter can take this one's place.
const Tracing = NodeSdk.layer(() => ({
  resource: { serviceName: "support-agent" },
  spanProcessor: new SimpleSpanProcessor(new ConsoleSpanExporter())
}))

const runtime = ManagedRuntime.make(
  Chats.Default.pipe(
    Layer.provide(HostLive),
    Layer.provideMerge(Layer.merge(Orders.Default, Desk.Default)),
    Layer.provideMerge(Tracing)
  )
)

const bodyOf = <A>(request: IncomingMessage, schema: Schema.Schema<A>) =>
  Effect.flatMap(
    Effect.tryPromise(() => json(request)),
    Schema.decodeUnknown(schema)
  )

const reply = (status: number, body: unknown) => ({ status, body })

const route = (request: IncomingMessage) =>
  Effect.gen(function* () {
    const login = logins.get(request.headers.authorization?.replace("Bearer ", "") ?? "")
    if (login === undefined) return reply(401, { error: "Unknown login." })
    const { shop, staff } = login
    const [chats, desk] = yield* Effect.all([Chats, Desk])
    const [, resource, id = ""] = (request.url ?? "").split("/")
    const action = `${request.method} ${resource}`

    if (action === "POST chats" && id !== "") {
      const { text } = yield* bodyOf(request, Schema.Struct({ text: Schema.NonEmptyString }))
      const turn = yield* chats.say(shop, id, text)
      return reply(200, { text: turn.text, stopReason: turn.stopReason })
    }
    if (action === "GET approvals" && staff) return reply(200, desk.list(shop.id))
    if (action === "POST approvals" && staff) {
      if (yield* desk.answer(shop.id, id, yield* bodyOf(request, ApprovalAnswer))) return reply(200, {})
    }
    return reply(404, { error: "Not found." })
  }).pipe(
    Effect.catchTag("ParseError", "UnknownException", () => Effect.succeed(reply(400, { error: "Bad request." }))),
    Effect.catchAll((error) => Effect.as(Effect.logError(error), reply(503, { error: "Try again later." }))),
    Effect.withSpan("request")
  )

const server = createServer((request, response) => {
  // A caller who hangs up cancels the turn.
  const gone = new AbortController()
  response.on("close", () => gone.abort())
  runtime.runPromise(route(request), { signal: gone.signal }).then(
    ({ status, body }) => response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body)),
    () => response.destroy()
  )
})

await runtime.runtime() // A fault in the configuration shows now, and not at the first request.
server.listen(Number(PORT), "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`)
})

process.once("SIGTERM", () => {
  server.close()
  void runtime.dispose()
})
