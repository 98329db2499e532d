import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { decodeDocument } from "../../../layers/shared/config/decodeDocument.js"
import { pathsIn } from "../../../layers/webhooks/rules/payload.js"
import { firingFields, ruleOf, ScheduleId } from "../../../layers/webhooks/schedules/firing.js"
import { type Timing, timingOf } from "../../../layers/webhooks/schedules/timing.js"
import type { ConfigError } from "../../../services/ConfigError.js"
import type { ScheduleDefinition } from "../../../services/Schedules.js"
import type { Profile } from "../profile.js"
import { type ProfileRule, SessionEntry, sessionOf } from "./profileRules.js"

export interface ProfileSchedule extends ProfileRule {
  readonly schedule: ScheduleDefinition
  readonly timing: Timing
}

const Section = Schema.Array(
  Schema.Struct({
    id: ScheduleId,
    cron: Schema.String,
    timezone: Schema.optional(Schema.String),
    session: SessionEntry
  })
)

/** The profile's `schedules` section. */
export const loadSchedules = ({
  document,
  values
}: Profile): Effect.Effect<ReadonlyArray<ProfileSchedule>, ConfigError> =>
  Effect.gen(function* () {
    if (document === undefined || values.schedules === undefined) return []
    const entries = yield* decodeDocument(Section, document, ["schedules"])
    return yield* Effect.forEach(entries, (entry, index) =>
      Effect.gen(function* () {
        const fault: ProfileRule["fault"] = (at, problem) => document.errorAt(["schedules", index, ...at], problem)
        if (entries.findIndex(({ id }) => id === entry.id) < index)
          return yield* fault(["id"], `Two schedules have the id "${entry.id}".`)
        for (const key of ["title", "prompt"] as const) {
          const unknown = pathsIn(entry.session[key] ?? "").find((path) => !firingFields.includes(path))
          if (unknown === undefined) continue
          return yield* fault(["session", key], `A firing has no "{{${unknown}}}". It has: ${firingFields.join(", ")}.`)
        }
        const timing = yield* Effect.mapError(timingOf(entry), ({ key, problem }) => fault([key], problem))
        const schedule = { ...entry, session: yield* sessionOf(entry.session, document, fault) }
        return { schedule, timing, rule: ruleOf(schedule), files: [], fault }
      })
    )
  })
