import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { didYouMean } from "../../../layers/shared/text/suggest.js"
import * as SqliteInbox from "../../../layers/webhooks/inbox/SqliteInbox.js"
import { defaultMaxQueued } from "../../../layers/webhooks/options.js"
import { fire } from "../../../layers/webhooks/schedules/firing.js"
import { statusOf } from "../../../layers/webhooks/schedules/timing.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { ScheduleStatus } from "../../../services/Schedules.js"
import { WebhookInbox } from "../../../services/WebhookInbox.js"
import { type DatabaseFlags, databaseUrl } from "../database.js"
import { exitCodes } from "../exitCode.js"
import type { HostFlags } from "../flags.js"
import { printAside, printJson, printLine, printTable } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { loadSetup } from "../setup.js"
import { onPostgres } from "./deliveries.js"
import { loadSchedules } from "./profileSchedules.js"

type SchedulesInput = Partial<HostFlags> & DatabaseFlags & { readonly json: boolean }

const toJson = (status: ScheduleStatus): object => ({
  ...status,
  next: status.next.map((time) => new Date(time).toISOString())
})

/** Uses the Swedish locale, because it formats a time as ISO 8601 does. */
const toRow = ({ id, cron, timezone, next }: ScheduleStatus): Array<string> => [
  id,
  cron,
  timezone,
  next.map((time) => new Date(time).toLocaleString("sv", { timeZone: timezone })).join(", ")
]

export const list: CliHandler<SchedulesInput> = (input) =>
  Effect.gen(function* () {
    const { profile } = yield* loadSetup(input)
    const now = yield* Clock.currentTimeMillis
    const all = (yield* loadSchedules(profile)).map(({ schedule, timing }) => statusOf(schedule.id, timing, now))
    if (input.json) return yield* printJson(all.map(toJson))
    if (all.length === 0) return yield* printAside(`There are no schedules in ${profile.file}.`)
    return yield* printTable(["ID", "CRON", "TIME ZONE", "NEXT (IN THAT ZONE)"], all.map(toRow))
  })

export const run: CliHandler<SchedulesInput & { readonly id: string }> = (input) =>
  Effect.gen(function* () {
    const { profile, home } = yield* loadSetup(input)
    const { id } = input
    const ids = (yield* loadSchedules(profile)).map(({ schedule }) => schedule.id)
    if (!ids.includes(id)) {
      return yield* new ConfigError({
        file: profile.file,
        problem: `There is no schedule "${id}".${didYouMean(id, ids)}`
      })
    }
    const url = databaseUrl(input)
    const inbox = yield* url
      ? onPostgres(url)
      : Effect.map(Layer.build(SqliteInbox.layerSender(SqliteInbox.fileIn(home))), Context.get(WebhookInbox))
    const firing = yield* fire(inbox, { id, maxQueued: defaultMaxQueued })
    const queued = firing?.outcome === "queued"
    if (input.json) yield* printJson(firing)
    else if (queued)
      yield* Effect.zipRight(printLine(firing.delivery), printAside('Queued, for "bridle serve" to run.'))
    else yield* printAside(`Skipped, since its firing ${firing?.delivery} has not finished.`, "yellow")
    return queued ? exitCodes.done : exitCodes.failed
  })
