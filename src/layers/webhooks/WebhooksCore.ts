import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { describeParseError } from "../../services/decoding.js"
import { Schedules } from "../../services/Schedules.js"
import type { Delivery } from "../../services/WebhookDelivery.js"
import { type Admission, type Settlement, WebhookInbox } from "../../services/WebhookInbox.js"
import { WebhookRunner } from "../../services/WebhookRunner.js"
import { type Rule, WebhookError, Webhooks, type WebhooksService } from "../../services/Webhooks.js"
import { labelOf } from "./label.js"
import { log } from "./log.js"
import { defaultMaxQueued, type Options, Tuning } from "./options.js"
import { afterFailure, defaultRetry } from "./retries.js"
import { ask, Name, RuleShape } from "./rules/ask.js"
import * as SchedulesLive from "./schedules/SchedulesLive.js"
import { wakeAnswered } from "./wakeAnswered.js"
import * as Worker from "./Worker.js"

/** How long a delivery waits for a rule that is not registered, as during a restart or a rolling update. */
const orphanPatienceMs = Duration.toMillis("10 minutes")

const DeliveryShape = Schema.Struct({
  kind: Name,
  source: Name,
  deliveryId: Name,
  receivedAt: Schema.NonNegativeInt,
  event: Schema.Struct({
    name: Schema.String,
    payload: Schema.declare(Predicate.isRecord, { identifier: "an object" })
  })
})

const check = <A, I>(what: string, shape: Schema.Schema<A, I>, value: unknown): Effect.Effect<A, WebhookError> =>
  Effect.mapError(
    Schema.validate(shape)(value),
    (error) => new WebhookError({ reason: "invalid", message: `Invalid ${what}: ${describeParseError(error)}` })
  )

type Audience = Pick<Rule, "id" | "kind" | "source" | "bots">

const audienceOf = (delivery: Delivery, all: ReadonlyArray<Audience>): Omit<Admission, "maxQueued"> => {
  if (delivery.ping) return { rules: [], reason: "A ping." }
  const listening = all.filter(
    ({ kind, source = delivery.source }) => kind === delivery.kind && source === delivery.source
  )
  if (listening.length === 0) return { rules: [], reason: "No rule takes deliveries from this source." }
  const rules = listening.filter(({ bots }) => bots || !delivery.fromBot).map(({ id }) => id)
  return rules.length > 0 ? { rules } : { rules, reason: "A bot sent it, and no rule asks for bots." }
}

const make = (
  options: Options
): Effect.Effect<Context.Context<Webhooks | Schedules>, WebhookError, WebhookInbox | WebhookRunner | Scope.Scope> =>
  Effect.gen(function* () {
    const {
      concurrency = 4,
      maxQueued = defaultMaxQueued,
      retentionDays = 14
    } = yield* check("webhook options", Tuning, options)
    const {
      retry = defaultRetry,
      ruleTimeout = "30 seconds",
      lease = "30 seconds",
      pollInterval = "500 millis"
    } = options
    const inbox = yield* WebhookInbox
    const runner = yield* WebhookRunner
    const leaseMs = Math.ceil(Duration.toMillis(lease))
    const rules = new Map<string, Audience>()
    const askers = new Set<Worker.Worker>()

    const sessions = yield* Worker.start({
      inbox,
      concurrency,
      leaseMs,
      pollInterval,
      claim: inbox.claimSession,
      work: (claim) =>
        runner.open(claim.plan, claim.attempt).pipe(
          Effect.tap(() => Worker.persistently(inbox.markOpened(claim))),
          Effect.tap(() =>
            log("Info", "run started", { delivery: claim.id, rule: claim.rule, session: claim.sessionId })
          ),
          Effect.flatMap(({ finish }) => finish),
          Effect.scoped,
          Effect.matchEffect({
            onSuccess: (parked) =>
              Effect.succeed<Settlement>(parked ? { kind: "waiting", ...parked } : { kind: "completed" }),
            onFailure: (failure) => afterFailure(retry, failure, claim.retries)
          }),
          Effect.withSpan("bridle.webhook.run", {
            attributes: { "bridle.delivery": claim.id, "bridle.rule": claim.rule }
          })
        )
    })
    const wake = Effect.suspend(() => Effect.forEach([sessions, ...askers], ({ wake }) => wake, { discard: true }))

    if (runner.waiting !== undefined) {
      yield* Effect.whenEffect(sessions.wake, wakeAnswered(inbox, runner.waiting)).pipe(
        Effect.ignore,
        Effect.repeat(Schedule.spaced(Duration.times(pollInterval, 2))),
        Effect.interruptible,
        Effect.forkScoped
      )
    }

    const startedAt = yield* Clock.currentTimeMillis
    const tidy = Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      yield* inbox.prune(now - Duration.toMillis(Duration.days(retentionDays)))
      if (now - startedAt >= orphanPatienceMs) yield* inbox.failOrphans([...rules.keys()], now - orphanPatienceMs)
    })
    yield* Worker.persistently(tidy).pipe(
      Effect.repeat(Schedule.spaced("10 minutes")),
      Effect.interruptible,
      Effect.forkScoped
    )

    const register = <R>(rule: Rule<string, R>): Effect.Effect<void, WebhookError, Scope.Scope | R> =>
      Effect.gen(function* () {
        const { id } = yield* check("webhook rule", RuleShape, rule)
        if (rules.has(id)) {
          return yield* new WebhookError({ reason: "invalid", message: `Two webhook rules have the id "${id}".` })
        }
        rules.set(id, rule)
        const context = yield* Effect.context<R>()
        // One at a time, so that a rule's sessions are queued in the order of its deliveries.
        const asker = yield* Worker.start({
          inbox,
          concurrency: 1,
          leaseMs,
          pollInterval,
          claim: (options) => inbox.claimDelivery(id, options),
          work: (claim) => Effect.provide(ask(rule, claim, ruleTimeout), context),
          onSettled: sessions.wake
        })
        askers.add(asker)
        yield* Effect.addFinalizer(() => Effect.sync(() => (rules.delete(id), askers.delete(asker))))
      }).pipe(Effect.uninterruptible)

    const webhooks: WebhooksService = {
      register,
      dispatch: (delivery) =>
        Effect.gen(function* () {
          yield* check("delivery", DeliveryShape, delivery)
          const receipt = yield* inbox.accept(delivery, { ...audienceOf(delivery, [...rules.values()]), maxQueued })
          const fields = { delivery: receipt.id, source: delivery.source, event: labelOf(delivery.event) }
          yield* log("Info", `delivery ${receipt.outcome}`, fields)
          yield* wake
          return receipt
        }),
      list: inbox.list,
      get: inbox.get,
      sessionsInUse: inbox.sessionsInUse,
      retry: (id) => Effect.zipLeft(inbox.retry(id), wake)
    }
    const schedules = SchedulesLive.make({ inbox, registerRule: register, maxQueued, wake })
    return Context.add(Context.make(Webhooks, webhooks), Schedules, schedules)
  })

/** With an inbox and a runner of your choice. It starts on stored work at once. */
export const layer = (
  options: Options = {}
): Layer.Layer<Webhooks | Schedules, WebhookError, WebhookInbox | WebhookRunner> => Layer.scopedContext(make(options))
