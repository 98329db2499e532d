// Reviews each new pull request of one repository.
import { HttpRouter, HttpServer } from "@effect/platform"
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { Host, Model } from "bridle"
import { Webhooks, WebhooksLive, WebhookSource } from "bridle/webhooks"
import { Config, Effect, Layer } from "effect"
import { createServer } from "node:http"
import { GitHub } from "./GitHub.js"
import { reviewer, reviewRule } from "./reviewer.js"

const { MODEL = "", MODEL_URL, STATE = "state", PORT = "3000" } = process.env

const HostLive = Layer.unwrapEffect(
  Effect.map(Model.fromName(MODEL, { baseUrl: MODEL_URL }), (model) =>
    Host.layer({ model, home: STATE, presets: [reviewer] })
  )
)

HttpRouter.empty.pipe(
  HttpRouter.all("/github", WebhookSource.github({ secret: Config.redacted("GITHUB_WEBHOOK_SECRET") })),
  HttpServer.serve(),
  HttpServer.withLogAddress,
  Layer.provide(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: Number(PORT) })),
  // Beneath the server, so that the rule is there before the first delivery.
  Layer.provide(Layer.scopedDiscard(Webhooks.register(reviewRule))),
  Layer.provide(WebhooksLive.layer({ concurrency: 2 })),
  Layer.provide([HostLive, WebhooksLive.layerLogging]),
  Layer.provide(GitHub.Default),
  Layer.launch,
  NodeRuntime.runMain
)
