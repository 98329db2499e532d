// Fills a webhook inbox with a delivery in each state.
import * as path from "node:path"
import { Effect, Layer, Schedule } from "effect"
import { Host, ModelError } from "../../dist/index.js"
import { FakeWebhooks, ScriptedModel } from "../../dist/testing.js"
import { WebhookRule, Webhooks, WebhooksLive } from "../../dist/webhooks.js"

// The workspace is in the SQLite file, where a test cannot move it, so it is a folder that every machine has.
const rule = WebhookRule.fromTemplate({
  id: "triage",
  kind: "github",
  when: { event: "issues" },
  session: { workspace: "/", preset: "base", rules: { deny: ["bash"] }, prompt: "Triage: {{issue.title}}" }
})

export const recordDeliveries = (home) =>
  Effect.gen(function* () {
    const asked = yield* Effect.makeLatch()
    const script = [
      "Triaged.",
      () => new ModelError({ reason: "no-credit", model: "m", message: "No credit." }),
      () => Effect.zipRight(asked.open, Effect.never)
    ]
    const model = ScriptedModel.make(script, { name: "openai-compatible/scripted" })
    const host = Host.layer({ home, model, presetRoots: [path.join(home, "more-presets")] })

    yield* Effect.gen(function* () {
      const webhooks = yield* Webhooks
      yield* webhooks.register(rule)
      const send = (deliveryId, name = "issues") => {
        const event = { name, action: "opened", payload: { issue: { title: `Issue “${deliveryId}”` } } }
        return webhooks.dispatch(FakeWebhooks.delivery("github", event, { deliveryId, bodyDigest: deliveryId }))
      }
      const reach = (status, name) =>
        send(status, name).pipe(
          Effect.zipRight(
            Effect.repeat(webhooks.get(status), { until: (it) => it.status === status, schedule: Schedule.spaced(20) })
          )
        )
      yield* reach("ignored", "star")
      yield* reach("completed")
      yield* send("completed")
      yield* reach("failed")
      yield* Effect.zipRight(send("interrupted"), asked.await)
      yield* send("waiting")
      yield* Effect.sleep("1 second") // Its rule answers, and its session waits for the one slot.
    }).pipe(Effect.scoped, Effect.provide(Layer.provide(WebhooksLive.layer({ concurrency: 1 }), host)))
  })
