import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Delivery } from "../../../services/WebhookDelivery.js"
import type { RunClaim, Settlement } from "../../../services/WebhookInbox.js"
import type { Rule, RuleAnswer } from "../../../services/Webhooks.js"
import { describeCause } from "../../shared/text/describeError.js"
import { Choices, planOf } from "./request.js"
import { Settings } from "../../../services/Settings.js"

/** How long a Promise gets to end once its signal is aborted. One that ignores the signal cannot be stopped. */
const abortGrace = "5 seconds"

export const Name = Schema.String.pipe(
  Schema.pattern(/^[^\p{C}\s](?:[^\p{C}]{0,198}[^\p{C}\s])?$/u, {
    message: () => "Must be one line of 1 to 200 characters, with no space at either end"
  })
)

/** For rules that no compiler has checked. */
export const RuleShape = Schema.Struct({
  id: Name,
  kind: Name,
  source: Schema.optional(Name),
  bots: Schema.optional(Schema.Boolean),
  declares: Schema.optional(Choices),
  run: Schema.declare(Predicate.isFunction, { identifier: "a function" })
})

const call = <R>(rule: Rule<string, R>, delivery: Delivery): Effect.Effect<RuleAnswer, unknown, R> =>
  Effect.uninterruptibleMask((restore) => {
    const abort = new AbortController()
    const answer = rule.run(delivery, abort.signal)
    const stop = Effect.sync(() => abort.abort())
    if (Effect.isEffect(answer)) return Effect.onInterrupt(restore(answer), () => stop)
    if (!Predicate.isPromiseLike(answer)) return Effect.succeed(answer)
    const promise = Promise.resolve(answer)
    const awaited = Effect.tryPromise(() => promise)
    const ended = awaited.pipe(Effect.interruptible, Effect.timeout(abortGrace), Effect.ignore)
    return Effect.onInterrupt(restore(awaited), () => Effect.zipRight(stop, ended))
  })

/** Whatever the rule does, the result is a settlement of its own run. */
export const ask = <R>(
  rule: Rule<string, R>,
  claim: RunClaim & { readonly delivery: Delivery },
  timeout: Duration.DurationInput
): Effect.Effect<Settlement, never, R> =>
  // The id may have been given to a rule of another kind since the delivery was stored.
  (claim.delivery.kind === rule.kind ? call(rule, claim.delivery) : Effect.void).pipe(
    Effect.timeoutFail({ duration: timeout, onTimeout: () => `It gave no answer in ${Duration.format(timeout)}.` }),
    Effect.zipWith(Effect.serviceOption(Settings), (answer, settings): Settlement => {
      if (answer === undefined || answer === null) return { kind: "ignored" }
      const hostList = settings._tag === "Some" ? settings.value.permissions.allowDomains : undefined
      return Either.match(planOf(answer, claim, claim.delivery, hostList), {
        onLeft: (reason) => ({ kind: "failed", reason }),
        onRight: (plan) => ({ kind: "planned", plan })
      })
    }),
    Effect.catchAllCause((cause) =>
      Effect.succeed<Settlement>({ kind: "failed", reason: `The rule failed: ${describeCause(cause)}` })
    ),
    Effect.withSpan("bridle.webhook.rule", { attributes: { "bridle.delivery": claim.id, "bridle.rule": rule.id } })
  )
