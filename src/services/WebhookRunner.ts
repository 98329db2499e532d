import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { NetworkMode, Rules } from "./Permissions.js"
import { AwaitedRequest, LoggedDelivery } from "./WebhookDelivery.js"

/** A rule's request with its defaults filled in. It is stored before the session is made. */
export const SessionPlan = Schema.Struct({
  sessionId: Schema.String,
  workspace: Schema.String,
  owner: Schema.optional(Schema.String),
  title: Schema.String,
  /** As the model gets it, with outside text marked. */
  prompt: Schema.String,
  preset: Schema.optional(Schema.String),
  permission: Schema.String,
  network: NetworkMode,
  /** Takes the place of `network`, which is then `off`, so that a runner that ignores this list gives no network. */
  allowDomains: Schema.optional(Schema.Array(Schema.String)),
  rules: Schema.optional(Rules),
  model: Schema.optional(Schema.String),
  /**
   * For a delivery in a thread, whose session is `sessionId`. `runId` is the id that a session of its own would have
   * had.
   */
  thread: Schema.optional(Schema.Struct({ name: Schema.String, runId: Schema.String })),
  /** 0 is for good. */
  answerTimeoutMs: Schema.optional(Schema.Number),
  /** Logged as the source of the prompt. */
  origin: Schema.Struct({
    provider: Schema.String,
    source: Schema.String,
    deliveryId: Schema.String,
    ruleId: Schema.String
  })
})
export type SessionPlan = typeof SessionPlan.Type

export class RunFailure extends Schema.TaggedError<RunFailure>()("RunFailure", {
  message: Schema.String,
  /** Worth another try without anyone's help. */
  transient: Schema.Boolean,
  retryAfterMs: Schema.optional(Schema.Number),
  /** The model failed, so a retry asks the rule again, which may name another. */
  inModel: Schema.optional(Schema.Boolean),
  /** Nobody answered one of its requests in time. */
  expired: Schema.optional(Schema.Boolean)
}) {}

/** What the inbox knows of a run, and the session's log cannot. */
export const Attempt = Schema.Struct({
  /** How often a person, or a redelivery, has asked for it again. */
  round: Schema.Number,
  /** It has been waiting for a person, so its session did exist. */
  waited: Schema.Boolean,
  /** Its session has been opened in this round. */
  opened: Schema.optional(Schema.Boolean),
  delivery: Schema.optional(LoggedDelivery)
})
export type Attempt = typeof Attempt.Type

/** The turn is not over, and goes on when these are answered. */
export const Parked = Schema.Struct({ waiting: Schema.Array(AwaitedRequest) })
export type Parked = typeof Parked.Type

export interface OpenRun {
  /**
   * Sends the prompt or, if the log has it already, a note to go on, and waits until the turn ends or
   * needs a person. Sends nothing if the log has that turn's true end. Interrupting it leaves the session resumable.
   */
  readonly finish: Effect.Effect<Parked | void, RunFailure>
}

export interface WebhookRunnerService {
  /** Makes the plan's session, or finds it. It may be called for one plan any number of times. */
  readonly open: (plan: SessionPlan, attempt?: Attempt) => Effect.Effect<OpenRun, RunFailure, Scope.Scope>
  /** Every request that still waits for a person. A runner that never parks a run leaves it out. */
  readonly waiting?: Effect.Effect<ReadonlyArray<AwaitedRequest>, RunFailure> | undefined
}

/** Where a delivery's session runs: on this host, or wherever a cluster places it. */
export class WebhookRunner extends Context.Tag("bridle/host/WebhookRunner")<WebhookRunner, WebhookRunnerService>() {}
