// A support agent for many shops, behind an ordinary Node server.
import * as NodeSdk from "@effect/opentelemetry/NodeSdk"
import { ConsoleSpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base"
import { Host, Model } from "bridle"
import { Effect, Layer, ManagedRuntime } from "effect"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { hostLayer } from "./agent.js"
import { route } from "./routes.js"
import { Orders, shopKey } from "./shops.js"

const { MODEL = "", MODEL_URL, STATE = "state", PORT = "3000", MAX_COST = "0.5" } = process.env

// What the shops are charged, in dollars for a million tokens. Leave it out to use the catalogue's price.
const price = { input: 1, output: 5 }

const HostLive = Layer.unwrapEffect(
  Effect.map(Model.fromName(MODEL, { baseUrl: MODEL_URL, apiKey: shopKey, price }), (model) =>
    hostLayer({ model, home: STATE, maxCost: Number(MAX_COST) })
  )
)

// Any OpenTelemetry exporter can take this one's place.
const Tracing = NodeSdk.layer(() => ({
  resource: { serviceName: "support-agent" },
  spanProcessor: new SimpleSpanProcessor(new ConsoleSpanExporter())
}))

const runtime = ManagedRuntime.make(HostLive.pipe(Layer.provide(Orders.Default), Layer.provideMerge(Tracing)))

const server = createServer((request, response) => {
  // A caller who hangs up cancels the turn.
  const gone = new AbortController()
  response.on("close", () => gone.abort())
  runtime.runPromise(Host.bindAsyncContext(route(request)), { signal: gone.signal }).then(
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
