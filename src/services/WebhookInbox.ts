import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Firing } from "./Schedules.js"
import type { AwaitedRequest, Delivery } from "./WebhookDelivery.js"
import type { Attempt, SessionPlan } from "./WebhookRunner.js"
import type { DeliveryHistory, Receipt, WebhookError } from "./Webhooks.js"

/** The right to work on one run (a delivery and a rule) until its lease ends and another worker takes it. */
export interface RunClaim {
  readonly run: number
  /** Grows with each claim, so that a worker that lost the run can change nothing. */
  readonly epoch: number
  /** The `id` of the delivery's record. */
  readonly id: string
  readonly rule: string
  readonly sessionId: string
  readonly retries: number
}

export interface ClaimOptions {
  readonly leaseMs: number
  /** Runs that this worker is already working on. They are not claimed again, even if their leases have ended. */
  readonly except: ReadonlyArray<number>
}

export type Settlement =
  /** The rule asked for a session, which now waits for a slot. */
  | { readonly kind: "planned"; readonly plan: SessionPlan }
  /** `released`: the worker is stopping, and the run is queued as it was. */
  | { readonly kind: "completed" | "ignored" | "released" }
  /** With `replan`, a retry asks the rule again. */
  | {
      readonly kind: "failed"
      readonly reason: string
      readonly expired?: boolean | undefined
      readonly replan?: boolean | undefined
    }
  /** No worker takes it until it is woken. */
  | { readonly kind: "waiting"; readonly waiting: ReadonlyArray<AwaitedRequest> }
  | { readonly kind: "postponed"; readonly reason: string; readonly delayMs: number }

export interface Admission {
  /** The ids of the rules that it is owed to. */
  readonly rules: ReadonlyArray<string>
  /** Why it is ignored, if there are none. */
  readonly reason?: string | undefined
  /** New work is refused while this many deliveries are unfinished. */
  readonly maxQueued: number
}

export interface SessionClaim extends RunClaim {
  readonly plan: SessionPlan
  readonly attempt: Attempt
}

export interface WaitingRun extends Pick<RunClaim, "run" | "epoch"> {
  readonly waiting: ReadonlyArray<AwaitedRequest>
}

type Stored<A> = Effect.Effect<A, WebhookError>

/** Any number of workers may share one inbox. Each method is all or nothing, and durable once it succeeds. */
export interface WebhookInboxService extends DeliveryHistory {
  readonly accept: (delivery: Delivery, admission: Admission) => Stored<Receipt>
  /** The oldest delivery that this rule has yet to answer. */
  readonly claimDelivery: (
    rule: string,
    options: ClaimOptions
  ) => Stored<(RunClaim & { readonly delivery: Delivery }) | undefined>
  /** The oldest session that is due. */
  readonly claimSession: (options: ClaimOptions) => Stored<SessionClaim | undefined>
  /** These three give false, and change nothing, if the claim is no longer held. */
  readonly renew: (claim: RunClaim, leaseMs: number) => Stored<boolean>
  readonly markOpened: (claim: RunClaim) => Stored<boolean>
  readonly settle: (claim: RunClaim, settlement: Settlement) => Stored<boolean>
  readonly waitingRuns: Stored<ReadonlyArray<WaitingRun>>
  /** Lets a worker take a waiting run, unless one has since. */
  readonly wakeRun: (run: WaitingRun) => Stored<void>
  /** The time up to which a schedule's firings have been made. For a new schedule, or a new `timing`, that is now. */
  readonly openSchedule: (id: string, timing: string) => Stored<number>
  /**
   * Stores a firing for its rule, unless an earlier one is unfinished. One that is `due` at a time is made only if
   * nobody has handled that time, and it stands for all that were due until now.
   */
  readonly fire: (delivery: Delivery, admission: Admission, due?: number) => Stored<Firing | undefined>
  /** Ends every lease. Only for a worker that knows it is alone. */
  readonly releaseAll: Stored<void>
  /** Fails what has waited since before this time for a rule that is not among these. */
  readonly failOrphans: (rules: ReadonlyArray<string>, before: number) => Stored<void>
  /** Forgets finished deliveries that nothing has touched since this time. */
  readonly prune: (before: number) => Stored<void>
}

export class WebhookInbox extends Context.Tag("bridle/host/WebhookInbox")<WebhookInbox, WebhookInboxService>() {}
