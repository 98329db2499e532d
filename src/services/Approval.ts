import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Tracer from "effect/Tracer"
import { notEffect4 } from "./effect/effect4.js"
import { contextOf, servicesWhere } from "./effect/serviceMap.js"
import { isSessionKey, type SessionService } from "./Lifetime.js"
import { JsonObject } from "./Message.js"
import { Escalation } from "./Permissions.js"

/** What a call would do, in a form that a person can judge. */
export const Preview = Schema.Struct({
  /** `diff` is a unified diff. */
  kind: Schema.Literal("command", "diff", "source", "text"),
  text: Schema.String,
  title: Schema.optional(Schema.String)
})
export type Preview = typeof Preview.Type

export const ApprovalRequest = Schema.Struct({
  id: Schema.String,
  sessionId: Schema.String,
  toolName: Schema.String,
  callId: Schema.String,
  /** Final: what is approved is what runs. */
  arguments: JsonObject,
  cause: Schema.Literal("listener", "rule", "access", "escalation"),
  reason: Schema.optional(Schema.String),
  preview: Schema.optional(Preview),
  escalation: Schema.optional(Escalation),
  /** The rules on offer for the rest of the session. Absent when only this one call can be allowed. */
  grant: Schema.optional(Schema.Array(Schema.String)),
  /** An answer may say `always`. */
  offersAlways: Schema.optional(Schema.Boolean),
  /** Allow rules that would have let the call run unasked. */
  allowedBy: Schema.optional(Schema.Array(Schema.String)),
  /** The subagent whose call this is. `callId` is then the call that runs that subagent. */
  subagent: Schema.optional(Schema.Struct({ sessionId: Schema.String, title: Schema.optional(Schema.String) }))
})
export type ApprovalRequest = typeof ApprovalRequest.Type

export const ApprovalAnswer = Schema.Union(
  Schema.Struct({
    outcome: Schema.Literal("allowed-once"),
    /** Also for the rest of the session: the rules that the request offered, or its escalation's `git` and `folder`. */
    grant: Schema.optional(Schema.Boolean),
    /** As `grant`, and new sessions in this workspace may write to git too. Only if the request `offersAlways`. */
    always: Schema.optional(Schema.Boolean)
  }),
  /** `feedback` goes to the model. */
  Schema.Struct({ outcome: Schema.Literal("rejected"), feedback: Schema.optional(Schema.String) }),
  Schema.Struct({ outcome: Schema.Literal("cancelled", "unavailable") })
)
export type ApprovalAnswer = typeof ApprovalAnswer.Type

/** Leaves the request open in the log. `prompt` returns, and `session.answer` goes on from there, in any process. */
export interface Deferral {
  readonly outcome: "deferred"
  /** After this long it takes no answer, and counts as `unavailable`. By default it waits for good. */
  readonly expiresIn?: Duration.DurationInput | undefined
}

export interface ApprovalService {
  /** Interrupted when the turn ends. A defect, or anything that is no answer, counts as `unavailable`. */
  readonly answer: (request: ApprovalRequest) => Effect.Effect<ApprovalAnswer>
}

/**
 * Who answers when a call needs approval. The session logs the request and applies policy `never` before it gets
 * here, so no implementation can weaken either.
 */
export class Approval extends Context.Tag("bridle/host/Approval")<Approval, ApprovalService>() {
  /**
   * Your own answerer. It can use the `Session` that asks, and that session's `Session.Tag` services. If it fails, or
   * the session lacks one of those, the call does not run.
   */
  static readonly layer = <E, R>(
    answer: (request: ApprovalRequest) => Effect.Effect<ApprovalAnswer | Deferral, E, R>
  ): Layer.Layer<Approval, never, Exclude<R, SessionService>> =>
    Layer.effect(
      Approval,
      Effect.map(Effect.context<never>(), (built) => {
        // The session and the span are the asker's, never those of whoever built the host.
        const own = servicesWhere(built, (key) => !isSessionKey(key) && key !== Tracer.ParentSpan.key)
        const context = contextOf<R>(new Map(own))
        // The service's type leaves `Deferral` out, so that code which wraps an answerer has no new case to handle.
        // The session checks each answer for itself.
        const narrowed = answer as (request: ApprovalRequest) => Effect.Effect<ApprovalAnswer, E, R>
        return {
          answer: (request) =>
            Effect.orDie(Effect.provide(notEffect4(narrowed(request), "An answerer's result"), context))
        }
      })
    )

  /** Nobody is there to ask. */
  static readonly layerUnavailable: Layer.Layer<Approval> = Layer.succeed(Approval, {
    answer: () => Effect.succeed({ outcome: "unavailable" })
  })
}
