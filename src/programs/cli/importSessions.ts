import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import { importHome } from "../host/cluster/importHome.js"
import * as HostSettings from "../host/settings.js"
import { type DatabaseFlags, databaseLayer, databaseUrl } from "./database.js"
import { exitCodes } from "./exitCode.js"
import type { HostFlags } from "./flags.js"
import { printError, printLine } from "./output.js"
import type { CliHandler } from "./parsing/command.js"
import { loadSetup } from "./setup.js"

export const importSessions: CliHandler<Partial<HostFlags> & DatabaseFlags> = (input) =>
  Effect.gen(function* () {
    const url = databaseUrl(input)
    if (url === undefined)
      return yield* new ConfigError({ field: "--database", problem: "Name the database to copy to." })
    const { home } = yield* loadSetup(input)
    // Lift the size limit: each stored image passed the limit that applied when it was stored.
    const settings = HostSettings.layer({ limits: { imageBytes: Number.MAX_SAFE_INTEGER } })
    const tallies = yield* importHome(home).pipe(Effect.provide(databaseLayer(url)), Effect.provide(settings))

    for (const [what, { copied, present, problems }] of Object.entries(tallies)) {
      for (const problem of problems) yield* printError(problem)
      yield* printLine(
        `${what}: ${copied} copied, ${present} already there${problems.length > 0 ? `, ${problems.length} left out` : ""}`
      )
    }
    return Object.values(tallies).some(({ problems }) => problems.length > 0) ? exitCodes.failed : exitCodes.done
  })
