import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { type ModelClient, type ModelDelta, ModelError, type ModelReply } from "../../services/Models.js"

export type RetrySchedule = Schedule.Schedule<unknown, ModelError>

/** Five more tries over about 15 seconds. */
export const defaultSchedule: RetrySchedule = Schedule.exponential("500 millis").pipe(
  Schedule.jittered,
  Schedule.intersect(Schedule.recurs(5))
)

const longestRetryAfterMs = 5 * 60_000

const isTransient = ({ reason }: ModelError): boolean => reason === "busy" || reason === "connection"

/** The schedule's delays, never shorter than the provider asked for, each announced before it starts. */
const announced = (schedule: RetrySchedule, onDelta: ((delta: ModelDelta) => void) | undefined): RetrySchedule =>
  Schedule.intersect(Schedule.passthrough(schedule), Schedule.count).pipe(
    Schedule.modifyDelayEffect(([error, retries], delay) =>
      Effect.sync(() => {
        const delayMs = Math.round(Math.max(Duration.toMillis(delay), error.retryAfterMs ?? 0))
        onDelta?.({ kind: "retry", attempt: retries + 1, delayMs, reason: error.message })
        return delayMs
      })
    )
  )

const tooLongToWait = ({ reason, model, message, retryAfterMs = 0 }: ModelError): ModelError => {
  const wait = `It asks for a wait of ${Math.ceil(retryAfterMs / 60_000)} minutes.`
  return new ModelError({ reason, model, retryAfterMs, message: `${message} ${wait}` })
}

export const withRetries = (client: ModelClient, schedule: RetrySchedule): ModelClient => ({
  info: client.info,
  generate: (request, onDelta) => {
    const attempt = Effect.suspend(() => client.generate(request, onDelta))
    // The schedule is started by the first failure, so a request that succeeds pays nothing for it.
    return Effect.catchIf(attempt, isTransient, (first) =>
      Effect.flatMap(Schedule.driver(announced(schedule, onDelta)), (driver) => {
        const again = (error: ModelError): Effect.Effect<ModelReply, ModelError> =>
          (error.retryAfterMs ?? 0) > longestRetryAfterMs
            ? tooLongToWait(error)
            : Effect.matchEffect(driver.next(error), {
                onFailure: () => error,
                onSuccess: () => Effect.catchIf(attempt, isTransient, again)
              })
        return again(first)
      })
    )
  }
})
