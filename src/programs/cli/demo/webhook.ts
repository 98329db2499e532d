import { createHmac, randomUUID } from "node:crypto"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import { textOf } from "../../../services/Message.js"
import { is } from "../../../services/SessionEvent.js"
import { Sessions } from "../../../services/Sessions.js"
import { Webhooks } from "../../../services/Webhooks.js"
import { printLine } from "../output.js"
import type { Scene } from "./Scene.js"

const body = JSON.stringify({
  action: "opened",
  issue: { number: 7, title: "total() returns a negative number" },
  sender: { login: "example", type: "User" }
})

/** Sends the event as GitHub would, and gives the status. */
const post = (url: string, deliveryId: string, secret: string): Effect.Effect<number, unknown> =>
  Effect.tryPromise(async (signal) => {
    const headers = {
      "content-type": "application/json",
      "x-github-event": "issues",
      "x-github-delivery": deliveryId,
      "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`
    }
    return (await fetch(url, { method: "POST", headers, body, signal })).status
  })

export const webhook: Scene = {
  title: "A GitHub issue starts a session, once",
  play: Effect.fnUntraced(function* (stage) {
    const [{ WebhookRule, WebhooksLive, WebhookSource }, Server] = yield* Effect.promise(() =>
      Promise.all([import("../../../webhooks.js"), import("../../server/Server.js")])
    )
    const host = yield* stage.host({ script: ["A bug: total() subtracts each price. Label: bug."] })
    const services = Context.merge(host, yield* Effect.provide(Layer.build(WebhooksLive.layer()), host))
    const webhooks = Context.get(services, Webhooks)
    yield* webhooks.register(
      WebhookRule.fromTemplate({
        id: "triage",
        kind: "github",
        when: { event: "issues", action: "opened" },
        session: { workspace: stage.workspace, prompt: "Triage issue {{issue.number}}: {{issue.title}}" }
      })
    )
    const secret = randomUUID()
    const sources = new Map([["/github", WebhookSource.github({ secret: Effect.succeed(Redacted.make(secret)) })]])
    const { main } = yield* Effect.provide(Server.start({ host: "127.0.0.1", port: 0, sources }), services)

    const id = randomUUID()
    const tries = { "with a wrong signature": "guess", signed: secret, "sent again": secret }
    for (const [how, key] of Object.entries(tries)) {
      yield* printLine(`POST /github, ${how}: ${yield* post(`${main}/github`, id, key)}`)
    }
    const { status, reason, sessions, duplicates } = yield* Effect.repeat(webhooks.get(id), {
      schedule: Schedule.spaced("20 millis"),
      while: ({ status }) => status === "queued" || status === "running"
    }).pipe(Effect.zipRight(webhooks.get(id)))
    if (status !== "completed") return yield* Effect.fail(`The delivery is ${status}: ${reason}`)
    for (const session of sessions) {
      for (const event of (yield* Context.get(host, Sessions).read(session)).events) {
        if (is(event, "assistant/message")) yield* printLine(textOf(event.data.message.content))
        if (!is(event, "user/message") || event.data.source.kind !== "webhook") continue
        yield* printLine(`> ${textOf(event.data.content).split("\n").at(-1)}`, "bold")
      }
    }
    yield* stage.say(
      `The delivery is ${status}, with ${sessions.length} session and ${duplicates} duplicate. ` +
        "The tags tell the model which text came from outside."
    )
  })
}
