import { createHash } from "node:crypto"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { realPathOf } from "../../../layers/shared/fileTree.js"
import { describeError } from "../../../layers/shared/describeError.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { defaultLimits, type Limits } from "../../../services/Limits.js"
import type { SettingsService } from "../../../services/Settings.js"
import type { Survey } from "./survey.js"

/** Most runs are in a workspace that nobody has trusted, and never load the survey. */
const survey = (workspace: string, limits: Limits): Effect.Effect<Survey, ConfigError> =>
  Effect.flatMap(
    Effect.promise(() => import("./survey.js")),
    (module) => module.survey(workspace, limits)
  )

const TrustRecord = Schema.Struct({
  version: Schema.Literal(1),
  workspace: Schema.String,
  files: Schema.Record({ key: Schema.String, value: Schema.String })
})

type Files = Survey["files"]

/** One file for each workspace, so that two runs never write the same one for different reasons. */
const recordFile = (home: string, workspace: string): string =>
  path.join(home, "trust", `${createHash("sha256").update(workspace).digest("hex")}.json`)

/** The files as they were when the workspace was trusted. A record that cannot be read trusts nothing. */
export const recorded = (home: string, workspace: string): Effect.Effect<Files | undefined> =>
  Effect.tryPromise(() => fs.readFile(recordFile(home, workspace), "utf8")).pipe(
    Effect.flatMap(Schema.decode(Schema.parseJson(TrustRecord))),
    Effect.match({ onFailure: () => undefined, onSuccess: ({ files }) => files })
  )

/** The paths that were added, changed or removed. */
export const changes = (before: Files, now: Files): Array<string> =>
  [...new Set([...Object.keys(before), ...Object.keys(now)])].filter((file) => before[file] !== now[file]).sort()

const changeRecord = <A>(file: string, change: () => Promise<A>): Effect.Effect<A, ConfigError> =>
  Effect.tryPromise({
    try: change,
    catch: (error) => new ConfigError({ file, problem: `The file cannot be written: ${describeError(error)}` })
  })

/** Trusts the files that were surveyed, and not whatever they may have become since. */
export const grant = (home: string, { workspace, files }: Survey): Effect.Effect<void, ConfigError> => {
  const file = recordFile(home, workspace)
  const record: typeof TrustRecord.Type = { version: 1, workspace, files }
  return changeRecord(file, async () => {
    const { default: writeFileAtomic } = await import("write-file-atomic")
    await fs.mkdir(path.dirname(file), { recursive: true, mode: 0o700 })
    await writeFileAtomic(file, `${JSON.stringify(record, null, 2)}\n`, { mode: 0o600 })
  })
}

export const revoke = (home: string, workspace: string): Effect.Effect<void, ConfigError> => {
  const file = recordFile(home, realPathOf(workspace))
  return changeRecord(file, () => fs.rm(file, { force: true }))
}

export interface Options {
  readonly home: string
  readonly limits?: Partial<Limits> | undefined
  /** Workspaces whose files, as they are now, are trusted for this run alone. */
  readonly trustNow?: ReadonlyArray<string> | undefined
}

/** `Settings.trusts`. Each call looks at the files again. */
export const forRun = ({
  home,
  trustNow = [],
  ...options
}: Options): Effect.Effect<SettingsService["trusts"], ConfigError> =>
  Effect.gen(function* () {
    const limits = { ...defaultLimits, ...options.limits }
    const surveys = yield* Effect.forEach(trustNow, (workspace) => survey(workspace, limits))
    const forNow = new Map(surveys.map(({ workspace, files }) => [workspace, files]))

    return (given) =>
      Effect.gen(function* () {
        const workspace = realPathOf(path.resolve(given))
        const trusted = [forNow.get(workspace), yield* recorded(home, workspace)].filter((files) => files !== undefined)
        if (trusted.length === 0) return false
        const { files } = yield* survey(workspace, limits)
        return trusted.some((before) => changes(before, files).length === 0)
      }).pipe(Effect.orElseSucceed(() => false))
  })
