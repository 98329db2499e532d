import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { NetworkMode, Rules } from "./Permissions.js"
import { Session } from "./Session.js"
import { deliveryOf } from "./turnDelivery.js"
import type { Delivery, DeliveryDetail, DeliveryQuery, DeliveryRecord, VerifiedDelivery } from "./WebhookDelivery.js"

export class WebhookError extends Data.TaggedError("WebhookError")<{
  /**
   * `unavailable`: the disk or database failed. `full`: too many deliveries wait. `locked`: another server has the
   * inbox. `invalid`: a malformed rule, delivery or option. `not-failed`: there is nothing to retry.
   */
  readonly reason: "unavailable" | "full" | "locked" | "invalid" | "not-found" | "not-failed"
  readonly message: string
  readonly cause?: unknown
}> {}

/** Where a session runs and what it may do. Never take any of this from a payload. */
export interface SessionChoices {
  /** An absolute path. */
  readonly workspace: string
  /** Whose session it is. A host with `requireOwner` needs one. */
  readonly owner?: string | undefined
  /** By default, the host's. */
  readonly preset?: string | undefined
  /** `read-only` by default, whatever the host's is. */
  readonly permission?: string | undefined
  /** `off` by default. */
  readonly network?: NetworkMode | undefined
  /** The only hosts that it reaches, unless `network` is given as `off`. By default, the host's list if it has one. */
  readonly allowDomains?: ReadonlyArray<string> | undefined
  readonly rules?: Rules | undefined
  readonly model?: string | undefined
  /** How long its requests wait for a person, in place of the server's timeout. 0 is for good. */
  readonly answerTimeout?: Duration.DurationInput | undefined
}

/** The rule's own words, or text from the event, which the model is told not to obey. */
export type PromptPart = string | { readonly outside: string }

/** Asks for a root session. */
export interface SessionRequest extends SessionChoices {
  readonly prompt: string | ReadonlyArray<PromptPart>
  /** By default, the rule's id and the event's name. */
  readonly title?: string | undefined
  /** This rule's deliveries with the same value go to one session, in order. Without it, the session is new. */
  readonly thread?: string | undefined
}

export type RuleAnswer = SessionRequest | null | undefined | void

/** Trusted code that decides whether a delivery gets a session. */
export interface Rule<Kind extends string = string, R = never> {
  /** Stored with each delivery, so keep it the same across restarts. */
  readonly id: string
  readonly kind: Kind
  /** Only deliveries from the source of this name. */
  readonly source?: string | undefined
  /** Also events that bots sent. A session's own comments come back as such events. */
  readonly bots?: boolean | undefined
  /** What `run` is going to ask for, so that `bridle serve` can check it at start. */
  readonly declares?: SessionChoices | undefined
  /**
   * Gets deliveries one at a time, oldest first. After a crash it may get one again, so it should only decide: the
   * first answer that is stored is the one that counts.
   */
  run(
    delivery: Delivery<Kind>,
    signal: AbortSignal
  ): RuleAnswer | PromiseLike<RuleAnswer> | Effect.Effect<RuleAnswer, unknown, R>
}

export interface Receipt {
  readonly id: string
  /** `retried`: a duplicate of a delivery that had failed, which is now queued again. */
  readonly outcome: "queued" | "ignored" | "duplicate" | "retried"
}

export interface DeliveryHistory {
  /** Newest first. */
  readonly list: (query?: DeliveryQuery) => Effect.Effect<ReadonlyArray<DeliveryRecord>, WebhookError>
  readonly get: (id: string) => Effect.Effect<DeliveryDetail, WebhookError>
  /** Queues the rules that failed again, each in the session that it had. */
  readonly retry: (id: string) => Effect.Effect<DeliveryRecord, WebhookError>
  /** The ids of the sessions that unfinished deliveries run in, or are to. */
  readonly sessionsInUse?: Effect.Effect<ReadonlyArray<string>, WebhookError> | undefined
}

export interface WebhooksService extends DeliveryHistory {
  /**
   * Closing the scope hides the rule, interrupts its running call and waits for it. Sessions that it asked for go on,
   * and deliveries that it has not answered wait for a rule with its id.
   */
  readonly register: <Kind extends string, R = never>(
    rule: Rule<Kind, R>
  ) => Effect.Effect<void, WebhookError, Scope.Scope | R>
  /** Returns once the delivery is stored for the rules that are registered now, without waiting for any of them. */
  readonly dispatch: (delivery: VerifiedDelivery) => Effect.Effect<Receipt, WebhookError>
}

/** Turns signed events into sessions: exactly one for each delivery and rule. */
export class Webhooks extends Context.Tag("bridle/host/Webhooks")<Webhooks, WebhooksService>() {
  static readonly register = <Kind extends string, R = never>(
    rule: Rule<Kind, R>
  ): Effect.Effect<void, WebhookError, Webhooks | Scope.Scope | R> =>
    Effect.flatMap(Webhooks, (webhooks) => webhooks.register(rule))

  /** For a tool: the delivery that started the turn, or its parent's turn. `undefined` in a turn that a person started. */
  static readonly delivery: Effect.Effect<Delivery | undefined, never, Session> = Effect.map(Session, deliveryOf)

  static readonly dispatch = (delivery: VerifiedDelivery): Effect.Effect<Receipt, WebhookError, Webhooks> =>
    Effect.flatMap(Webhooks, (webhooks) => webhooks.dispatch(delivery))
}
