import type * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import type { DeliveryRetrySchedule } from "./retries.js"

export interface Options {
  /** Sessions that run at once. 4 by default. */
  readonly concurrency?: number | undefined
  /** Unfinished deliveries, past which new ones are refused. 10,000 by default. */
  readonly maxQueued?: number | undefined
  /** How long a finished delivery is kept, and so known as a duplicate. 14 by default, and at least 7. */
  readonly retentionDays?: number | undefined
  /** For transient faults. By default 20 more tries, over about an hour. */
  readonly retry?: DeliveryRetrySchedule | undefined
  /** For one call of a rule. 30 seconds by default. */
  readonly ruleTimeout?: Duration.DurationInput | undefined
  /** When it stops, how long each running step gets to finish, so that its turn goes on unbroken. None by default. */
  readonly drain?: Duration.DurationInput | undefined
  /** With several workers on one inbox: how long a silent worker keeps its runs. 30 seconds by default. */
  readonly lease?: Duration.DurationInput | undefined
  /** How often to look for work that is due, or that another process queued. Half a second by default. */
  readonly pollInterval?: Duration.DurationInput | undefined
}

const atLeast = (least: number): Schema.optional<Schema.Schema<number>> =>
  Schema.optional<Schema.Schema<number>>(
    Schema.Number.pipe(
      Schema.filter((n) => (Number.isSafeInteger(n) && n >= least) || `Must be a whole number, at least ${least}`)
    )
  )

/** The options that a profile can set too. */
export const Tuning = Schema.Struct({ concurrency: atLeast(1), maxQueued: atLeast(1), retentionDays: atLeast(7) })

export const defaultMaxQueued = 10_000
