import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../../services/decoding.js"
import type { SchedulesService } from "../../../services/Schedules.js"
import type { WebhookInboxService } from "../../../services/WebhookInbox.js"
import { WebhookError, type WebhooksService } from "../../../services/Webhooks.js"
import { Choices, NonBlank } from "../rules/request.js"
import { persistently } from "../Worker.js"
import { fire, ruleOf, ScheduleId } from "./firing.js"
import { statusOf, type Timing, timingOf } from "./timing.js"

/** The wall clock may be set, or the machine may sleep, during a longer wait. */
const longestSleepMs = 60_000

const validate = Schema.validate(
  Schema.Struct({
    id: ScheduleId,
    cron: Schema.String,
    timezone: Schema.optional(Schema.String),
    session: Schema.Struct({ ...Choices.fields, title: Schema.optional(Schema.String), prompt: NonBlank })
  }),
  { onExcessProperty: "error" }
)

export interface SchedulerParts {
  readonly inbox: WebhookInboxService
  readonly registerRule: WebhooksService["register"]
  readonly maxQueued: number
  /** There may be new work. */
  readonly wake: Effect.Effect<void>
}

const invalid = (problem: string): WebhookError =>
  new WebhookError({ reason: "invalid", message: `Invalid schedule: ${problem}` })

export const make = ({ inbox, registerRule, maxQueued, wake }: SchedulerParts): SchedulesService => {
  const timings = new Map<string, Timing>()

  const keepFiring = Effect.fnUntraced(function* (id: string, timing: Timing, from: number) {
    let due = timing.after(from)
    while (due !== undefined) {
      const now = yield* Clock.currentTimeMillis
      if (now < due) yield* Effect.sleep(Math.min(due - now, longestSleepMs))
      else {
        yield* Effect.zipRight(persistently(fire(inbox, { id, due, maxQueued })), wake)
        due = timing.after(now)
      }
    }
  })

  return {
    register: (schedule) =>
      Effect.gen(function* () {
        const { id } = yield* Effect.mapError(validate(schedule), (error) => invalid(describeParseError(error)))
        const timing = yield* Effect.mapError(timingOf(schedule), ({ key, problem }) => invalid(`${key}: ${problem}`))
        if (timings.has(id)) return yield* invalid(`two have the id "${id}".`)
        const from = yield* inbox.openSchedule(id, `${timing.cron} ${timing.timezone}`)
        yield* registerRule(ruleOf(schedule))
        yield* Effect.acquireRelease(
          Effect.sync(() => timings.set(id, timing)),
          () => Effect.sync(() => timings.delete(id))
        )
        yield* Effect.forkScoped(Effect.interruptible(keepFiring(id, timing, from)))
      }),
    list: Effect.map(Clock.currentTimeMillis, (now) => [...timings].map(([id, timing]) => statusOf(id, timing, now))),
    run: (id) =>
      Effect.gen(function* () {
        const firing = timings.has(id) ? yield* fire(inbox, { id, maxQueued }) : undefined
        if (firing === undefined)
          return yield* new WebhookError({ reason: "not-found", message: `There is no schedule ${id}.` })
        return yield* Effect.as(wake, firing)
      })
  }
}
