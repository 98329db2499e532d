import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ScheduleDefinition, ScheduleStatus } from "../../../services/Schedules.js"
import { describeError } from "../../shared/text/describeError.js"

export interface Timing {
  readonly cron: string
  readonly timezone: string
  /** The first time after this one, if there is any. Both are epoch milliseconds. */
  readonly after: (time: number) => number | undefined
}

export interface TimingFault {
  readonly key: "cron" | "timezone"
  readonly problem: string
}

export const timingOf = ({
  cron: given,
  timezone = "UTC"
}: Pick<ScheduleDefinition, "cron" | "timezone">): Effect.Effect<Timing, TimingFault> =>
  Effect.gen(function* () {
    const refuse = (problem: string): Effect.Effect<never, TimingFault> => Effect.fail({ key: "cron", problem })
    yield* Either.try({
      try: () => new Intl.DateTimeFormat("en", { timeZone: timezone }),
      catch: (): TimingFault => ({
        key: "timezone",
        problem: `"${timezone}" is no time zone. Write one like Europe/Berlin.`
      })
    })
    const fields = given.trim().split(/\s+/)
    if (fields.length !== 5 && fields.length !== 6) {
      return yield* refuse('Write five fields, or six with seconds first, such as "30 9 * * MON-FRI".')
    }
    const cron = fields.join(" ")
    // Effect's own Cron can give a time in the past during autumn's repeated hour.
    const { Cron } = yield* Effect.promise(() => import("croner"))
    const pattern = yield* Effect.catchAll(
      Effect.try({ try: () => new Cron(cron, { timezone }), catch: describeError }),
      refuse
    )
    const after = (time: number): number | undefined => pattern.nextRun(new Date(time))?.getTime()
    return after(0) === undefined ? yield* refuse("No date matches this.") : { cron, timezone, after }
  })

export const statusOf = (id: string, { cron, timezone, after }: Timing, now: number): ScheduleStatus => {
  const next: Array<number> = []
  for (let time = after(now); time !== undefined && next.length < 3; time = after(time)) next.push(time)
  return { id, cron, timezone, next }
}
