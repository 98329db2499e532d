import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { NetworkMode, Rules } from "./Permissions.js"

/** A rule's request with its defaults filled in. It is stored before the session is made. */
export const SessionPlan = Schema.Struct({
  sessionId: Schema.String,
  workspace: Schema.String,
  title: Schema.String,
  /** As the model gets it, with outside text marked. */
  prompt: Schema.String,
  preset: Schema.optional(Schema.String),
  permission: Schema.String,
  network: NetworkMode,
  rules: Schema.optional(Rules),
  model: Schema.optional(Schema.String),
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
  retryAfterMs: Schema.optional(Schema.Number)
}) {}

export interface OpenRun {
  /**
   * Sends the prompt or, if the log has it already, a note to go on, and waits for the turn. Sends nothing if that
   * turn was completed before. Interrupting it leaves the session resumable.
   */
  readonly finish: Effect.Effect<void, RunFailure>
}

export interface WebhookRunnerService {
  /** Makes the plan's session, or finds it. It may be called for one plan any number of times. */
  readonly open: (plan: SessionPlan) => Effect.Effect<OpenRun, RunFailure, Scope.Scope>
}

/** Where a delivery's session runs: on this host, or wherever a cluster places it. */
export class WebhookRunner extends Context.Tag("bridle/host/WebhookRunner")<WebhookRunner, WebhookRunnerService>() {}
