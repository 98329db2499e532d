import { setTimeout } from "node:timers/promises"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import {
  type Delivery,
  unsafeVerified,
  type VerifiedDelivery,
  type WebhookEvent
} from "../../services/WebhookDelivery.js"
import { type RunFailure, type SessionPlan, WebhookRunner } from "../../services/WebhookRunner.js"
import { Webhooks, type WebhooksService } from "../../services/Webhooks.js"

export interface FakeWebhooks {
  /** Needs no host. Its `dispatch` and `retry` return when every rule has had its say. */
  readonly layer: Layer.Layer<Webhooks>
  /** The sessions that would have been started, oldest first. */
  readonly sessions: ReadonlyArray<SessionPlan>
}

const waiting = (webhooks: WebhooksService): WebhooksService => {
  // Real time, so that it also ends under a TestClock.
  const settled = (id: string): ReturnType<WebhooksService["get"]> =>
    Effect.promise(() => setTimeout(1)).pipe(
      Effect.zipRight(webhooks.get(id)),
      Effect.repeat({ while: ({ status }) => status === "queued" || status === "running" })
    )
  return {
    ...webhooks,
    dispatch: (delivery) => Effect.tap(webhooks.dispatch(delivery), ({ id }) => settled(id)),
    retry: (id) => Effect.zipRight(webhooks.retry(id), settled(id))
  }
}

/** Real rules, defaults and duplicate checks, in memory. `run` takes the place of each session, and may fail. */
export const make = (run: (plan: SessionPlan) => Effect.Effect<void, RunFailure> = () => Effect.void): FakeWebhooks => {
  const sessions: Array<SessionPlan> = []
  const runner = Layer.succeed(WebhookRunner, {
    open: (plan) =>
      Effect.sync(() => {
        if (!sessions.some(({ sessionId }) => sessionId === plan.sessionId)) sessions.push(plan)
        return { finish: Effect.asVoid(run(plan)) }
      })
  })
  const load = Effect.promise(async () => {
    const [Core, Inbox] = await Promise.all([import("./WebhooksCore.js"), import("./inbox/SqliteInbox.js")])
    // Few timers, so that a TestClock can jump far.
    const options = { retry: Schedule.stop, pollInterval: "1 day", lease: "1 day" } as const
    return Layer.provide(Core.layer(options), [runner, Inbox.layer(Inbox.inMemory)])
  })
  const layer = Layer.map(Layer.orDie(Layer.unwrapEffect(load)), (context) =>
    Context.make(Webhooks, waiting(Context.get(context, Webhooks)))
  )
  return { layer, sessions }
}

/** A delivery with a fresh id, as if a source of this kind had verified it. */
export const delivery = (kind: string, event: WebhookEvent, more: Partial<Delivery> = {}): VerifiedDelivery =>
  unsafeVerified({ kind, source: kind, deliveryId: crypto.randomUUID(), event, receivedAt: Date.now(), ...more })
