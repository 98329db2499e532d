import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { SessionChoices, WebhookError } from "./Webhooks.js"

/** The `kind` of a firing's delivery. Its `source` is the schedule's id. */
export const scheduleKind = "schedule"

export interface ScheduleDefinition {
  /** Stored with each firing, so keep it the same across restarts. */
  readonly id: string
  /** Five fields, or six with seconds first. */
  readonly cron: string
  /** An IANA name, such as `Europe/Berlin`. UTC by default, so that every machine agrees. */
  readonly timezone?: string | undefined
  /** As a webhook rule's. `title` and `prompt` may use `{{schedule}}` and `{{scheduledFor}}`. */
  readonly session: SessionChoices & { readonly title?: string | undefined; readonly prompt: string }
}

export const ScheduleStatus = Schema.Struct({
  id: Schema.String,
  cron: Schema.String,
  timezone: Schema.String,
  /** The next few times, in epoch milliseconds. */
  next: Schema.Array(Schema.Number)
})
export type ScheduleStatus = typeof ScheduleStatus.Type

export const Firing = Schema.Struct({
  /** `skipped`: an earlier firing has not finished, and `delivery` is that one. */
  outcome: Schema.Literal("queued", "skipped"),
  delivery: Schema.String
})
export type Firing = typeof Firing.Type

export interface SchedulesService {
  /** It fires until the scope closes. Firings that were missed since it was last registered become one. */
  readonly register: (schedule: ScheduleDefinition) => Effect.Effect<void, WebhookError, Scope.Scope>
  readonly list: Effect.Effect<ReadonlyArray<ScheduleStatus>>
  /** Fires one now. Its regular times stay as they are. */
  readonly run: (id: string) => Effect.Effect<Firing, WebhookError>
}

/** Starts sessions by the clock. Each firing is one delivery in the webhook inbox, however many nodes share that. */
export class Schedules extends Context.Tag("bridle/host/Schedules")<Schedules, SchedulesService>() {
  static readonly register = (
    schedule: ScheduleDefinition
  ): Effect.Effect<void, WebhookError, Schedules | Scope.Scope> =>
    Effect.flatMap(Schedules, (schedules) => schedules.register(schedule))
}
