import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import * as Retention from "../host/retention/Retention.js"
import type { DatabaseFlags } from "./database.js"
import type { HostFlags } from "./flags.js"
import { printAside, printJson, printLine } from "./output.js"
import type { CliHandler } from "./parsing/command.js"
import { withHistory } from "./serve/deliveries.js"
import { withSessions } from "./storedSessions.js"

interface PruneInput extends Partial<HostFlags>, DatabaseFlags {
  readonly olderThan: number | undefined
  readonly dryRun: boolean
  readonly json: boolean
}

const reasons = { waiting: "it is waiting", open: "it is open", damaged: "its log cannot be read" } as const

const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? "" : "s"}`

export const prune: CliHandler<PruneInput> = (input) =>
  withHistory(input, ({ sessionsInUse: spare }) =>
    withSessions(input, ({ profile }) =>
      Effect.gen(function* () {
        const { dryRun, olderThan: olderThanDays = profile.values.sessions?.retentionDays } = input
        if (olderThanDays === undefined) {
          const problem = "Give a number of days, or set sessions.retentionDays in the profile."
          return yield* new ConfigError({ field: "--older-than", problem })
        }
        const pruned = yield* Retention.prune({ olderThanDays, dryRun, spare })
        if (input.json) return yield* printJson(pruned)
        if (dryRun) for (const id of pruned.deleted) yield* printLine(id)
        for (const { id, reason } of pruned.spared) yield* printAside(`Kept ${id}: ${reasons[reason]}.`)
        if (pruned.imagesKept)
          yield* printAside(`No image goes, since a log that cannot be read may show it. ${pruned.imagesKept}`)
        const what = `${count(pruned.deleted.length, "session")} and ${count(pruned.images, "image")}`
        yield* printAside(`${dryRun ? "Would delete" : "Deleted"} ${what}.`)
      })
    )
  )
