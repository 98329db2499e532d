import { createHash } from "node:crypto"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { realPathOf } from "../../../layers/shared/files/fileTree.js"
import { describeError } from "../../../layers/shared/text/describeError.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { defaultLimits, type Limits } from "../../../services/Limits.js"
import type { SettingsService } from "../../../services/Settings.js"
import type { Survey } from "./survey.js"

/** Imports the survey lazily, since most runs are in an untrusted workspace and never need it. */
const survey = (workspace: string, limits: Limits): Effect.Effect<Survey, ConfigError> =>
  Effect.flatMap(
    Effect.promise(() => import("./survey.js")),
    (module) => module.survey(workspace, limits)
  )

const Digests = Schema.Record({ key: Schema.String, value: Schema.String })

const TrustRecord = Schema.Struct({
  version: Schema.Literal(1),
  workspace: Schema.String,
  trustedAt: Schema.Number,
  files: Digests,
  /** Absent in a record of release 0.1, which trusts none of these. */
  prompts: Schema.optional(Digests)
})

type Files = Survey["files"]

type Trusted = Pick<typeof TrustRecord.Type, "files" | "prompts" | "trustedAt">

/** One file for each workspace, so that two runs never write the same one for different reasons. */
const recordFile = (home: string, workspace: string): string =>
  path.join(home, "trust", `${createHash("sha256").update(workspace).digest("hex")}.json`)

/** The files as they were when the workspace was trusted. A record that cannot be read trusts nothing. */
export const recorded = (home: string, workspace: string): Effect.Effect<Trusted | undefined> =>
  Effect.tryPromise(() => fs.readFile(recordFile(home, workspace), "utf8")).pipe(
    Effect.flatMap(Schema.decode(Schema.parseJson(TrustRecord))),
    Effect.orElseSucceed(() => undefined)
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
export const grant = (
  home: string,
  { workspace, files, prompts, takenAt }: Survey
): Effect.Effect<void, ConfigError> => {
  const file = recordFile(home, workspace)
  const record: typeof TrustRecord.Type = { version: 1, workspace, trustedAt: takenAt, files, prompts }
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

/**
 * When a file last changed, for a file that a preset names and the survey missed. It uses `ctime`, which unlike the
 * other times cannot be set.
 */
const lastChange = (file: string): Effect.Effect<number, unknown> =>
  Effect.tryPromise(async () => Math.max((await fs.lstat(file)).ctimeMs, (await fs.stat(file)).ctimeMs))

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
    const forNow = new Map(
      surveys.map((each): [string, Trusted] => [each.workspace, { ...each, trustedAt: each.takenAt }])
    )

    return (given, file, reach) =>
      Effect.gen(function* () {
        const workspace = realPathOf(path.resolve(given))
        const trusted = [forNow.get(workspace), yield* recorded(home, workspace)].filter((then) => then !== undefined)
        if (trusted.length === 0) return false
        const { files, prompts } = yield* survey(workspace, limits)
        const surveyed = reach === "prompts" ? prompts : files
        const isSurveyed = file === undefined || Object.hasOwn(surveyed, path.relative(workspace, file))
        const changedAt = isSurveyed ? -Infinity : yield* lastChange(file)
        const reaches = (then: Trusted): boolean =>
          reach === undefined || (then.prompts !== undefined && changes(then.prompts, prompts).length === 0)
        return trusted.some(
          (then) => changes(then.files, files).length === 0 && reaches(then) && changedAt < then.trustedAt
        )
      }).pipe(Effect.orElseSucceed(() => false))
  })
