import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import { type ModelClient, type ModelDelta, ModelError, type ModelReply } from "../../services/Models.js"
import { withOptions } from "./metered.js"
import { Gate } from "./Gate.js"

export type RetrySchedule = Schedule.Schedule<unknown, ModelError>

/** Five more tries over about 15 seconds. */
export const defaultSchedule: RetrySchedule = Schedule.exponential("500 millis").pipe(
  Schedule.jittered,
  Schedule.intersect(Schedule.recurs(5))
)

const longestRetryAfterMs = 5 * 60_000

/**
 * Extra retries, outside the schedule, while the provider throttles but still serves others. They are limited too, in
 * case the provider will never accept this one request.
 */
const free = { tries: 100, firstMs: 500, longestMs: 10_000 }

const isTransient = ({ reason }: ModelError): boolean => reason === "busy" || reason === "connection"

/** The provider has too much to do. Another 5xx may be caused by the request itself. */
const isThrottling = ({ reason, status, retryAfterMs }: ModelError): boolean =>
  reason === "busy" && (status === undefined || retryAfterMs !== undefined || [429, 503, 529].includes(status))

const isTooLong = ({ retryAfterMs = 0 }: ModelError): boolean => retryAfterMs > longestRetryAfterMs

const tooLongToWait = ({ reason, model, message, status, retryAfterMs = 0 }: ModelError): ModelError => {
  const wait = `It asks for a wait of ${Math.ceil(retryAfterMs / 60_000)} minutes.`
  return new ModelError({ reason, model, status, retryAfterMs, message: `${message} ${wait}` })
}

/** The schedule's next delay in milliseconds, without waiting for it. It fails when the retries are spent. */
const delaysOf = (schedule: RetrySchedule): Effect.Effect<(error: ModelError) => Effect.Effect<number, unknown>> => {
  let delayMs = 0
  const noting = Schedule.modifyDelay(schedule, (_, delay) => {
    delayMs = Duration.toMillis(delay)
    return Duration.zero
  })
  return Effect.map(Schedule.driver(noting), (driver) => (error) => Effect.map(driver.next(error), () => delayMs))
}

/** One request, over all its tries. */
interface Tries {
  readonly gate: Gate
  readonly ticket: number
  readonly schedule: RetrySchedule
  readonly onDelta: ((delta: ModelDelta) => void) | undefined
  readonly successesAtStart: number
  /** The last try used tokens. */
  wasCharged: boolean
}

const retry = Effect.fnUntraced(function* (
  tries: Tries,
  attempt: Effect.Effect<ModelReply, ModelError>,
  first: ModelError
) {
  const { gate, successesAtStart } = tries
  const nextDelay = yield* delaysOf(tries.schedule)
  let error = first
  let successes = successesAtStart
  for (let count = 1; ; count++) {
    const dismissal = gate.dismissalOf(tries.ticket)
    if (dismissal !== undefined) return yield* dismissal
    if (isTooLong(error)) return yield* gate.dismiss(tooLongToWait(error))
    const isServing = gate.isServing(successes, yield* Clock.currentTimeMillis)
    // The first retry always comes from the schedule, so that a schedule with no retries means none.
    const isFree = count > 1 && count <= free.tries && isServing && !tries.wasCharged && isThrottling(error)
    const { retryAfterMs = 0 } = error
    const backOff = retryAfterMs > 0 ? 0 : Math.min(free.longestMs, free.firstMs * 2 ** (count - 1))
    const delay = yield* Effect.option(isFree ? Random.nextRange(backOff / 2, backOff) : nextDelay(error))
    if (delay._tag === "None") {
      // If no request succeeded in all that time, fail the queued ones too. Each would take as long to find that out.
      const isDown = count > 1 && retryAfterMs > 0 && gate.successes === successesAtStart && !isServing
      return yield* isDown ? gate.dismiss(error) : error
    }
    const delayMs = Math.round(Math.max(delay.value, retryAfterMs))
    tries.onDelta?.({ kind: "retry", attempt: count, delayMs, reason: error.message })
    tries.wasCharged = false
    successes = gate.successes
    // The gate waits out `Retry-After` and keeps this request's place in the queue, so sleep only for a longer delay.
    if (delayMs > Math.ceil(retryAfterMs)) yield* Effect.sleep(delayMs)
    const outcome = yield* Effect.either(attempt)
    if (outcome._tag === "Right" || !isTransient(outcome.left)) return yield* outcome
    error = outcome.left
  }
})

const inOneLine = (
  client: ModelClient,
  schedule: RetrySchedule,
  maxConcurrent: number,
  account?: object
): ModelClient => {
  const gate = new Gate(maxConcurrent)
  const obey = (error: ModelError, now: number): void => {
    if (isTransient(error) && error.retryAfterMs)
      gate.pause(now + Math.min(error.retryAfterMs, longestRetryAfterMs), error)
  }

  const generate: ModelClient["generate"] = (request, onDelta, given) =>
    Clock.clockWith((clock) => {
      const tries: Tries = {
        gate,
        ticket: gate.ticket(),
        schedule,
        onDelta,
        successesAtStart: gate.successes,
        wasCharged: false
      }
      const options = withOptions(given, {
        account: account ?? given?.account,
        onUnfinished: (usage, model) => {
          tries.wasCharged = true
          given?.onUnfinished?.(usage, model)
        }
      })
      const attempt = gate.pass(
        tries.ticket,
        Effect.suspend(() => client.generate(request, onDelta, options)),
        obey
      )

      const now = clock.unsafeCurrentTimeMillis()
      const pause = gate.pauseAt(now)
      if (pause !== undefined) {
        if (isTooLong(pause.cause)) return tooLongToWait(pause.cause)
        onDelta?.({ kind: "retry", attempt: 0, delayMs: pause.until - now, reason: pause.cause.message })
      }
      // The schedule is started by the first failure, so a request that succeeds pays nothing for it.
      return Effect.catchIf(attempt, isTransient, (first) => retry(tries, attempt, first))
    })
  return { ...client, generate }
}

/** A client's requests with one key wait in one line, and each is tried again while that may help. */
export const withRetries = (client: ModelClient, schedule: RetrySchedule, maxConcurrent = Infinity): ModelClient => {
  const { withAccount } = client
  if (withAccount === undefined) return inOneLine(client, schedule, maxConcurrent)
  const lines = new WeakMap<object, ModelClient>()
  const generate: ModelClient["generate"] = (request, onDelta, given) =>
    withAccount((account) => {
      const line = lines.get(account) ?? inOneLine(client, schedule, maxConcurrent, account)
      lines.set(account, line)
      return line.generate(request, onDelta, given)
    })
  return { ...client, generate }
}
