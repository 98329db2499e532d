import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Decision from "effect/ScheduleDecision"
import * as Intervals from "effect/ScheduleIntervals"
import type { Settlement } from "../../services/WebhookInbox.js"
import type { RunFailure } from "../../services/WebhookRunner.js"

export type DeliveryRetrySchedule = Schedule.Schedule<unknown, RunFailure>

/** From 1 s, doubling up to 5 minutes, 20 times: about an hour in all. */
export const defaultRetry: DeliveryRetrySchedule = Schedule.exponential("1 second").pipe(
  Schedule.union(Schedule.spaced("5 minutes")),
  Schedule.jittered,
  Schedule.intersect(Schedule.recurs(20))
)

/**
 * What becomes of a run that failed after this many retries. Only the count is stored, so the Schedule is replayed up
 * to it: the wait then holds no slot and survives a restart.
 */
export const afterFailure = (
  schedule: DeliveryRetrySchedule,
  failure: RunFailure,
  retries: number
): Effect.Effect<Settlement> =>
  Effect.gen(function* () {
    const reason = failure.message
    if (!failure.transient)
      return { kind: "failed", reason, expired: failure.expired, ...(failure.inModel && { replan: true }) }
    let state: unknown = schedule.initial
    let time = 0
    let delayMs = 0
    for (let step = 0; step <= retries; step++) {
      const [next, , decision] = yield* schedule.step(time, failure, state)
      if (Decision.isDone(decision)) return { kind: "failed", reason: `Gave up after ${retries + 1} tries. ${reason}` }
      state = next
      delayMs = Math.max(0, Intervals.start(decision.intervals) - time)
      time += delayMs
    }
    return { kind: "postponed", reason, delayMs: Math.max(delayMs, failure.retryAfterMs ?? 0) }
  })
