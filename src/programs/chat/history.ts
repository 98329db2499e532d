import { createHash } from "node:crypto"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import writeFileAtomic from "write-file-atomic"
import type { Setup } from "../cli/setup.js"
import { historySize } from "./terminal/Editor.js"

const History = Schema.parseJson(Schema.Struct({ version: Schema.Literal(1), prompts: Schema.Array(Schema.String) }))

/** A pasted log is not worth recalling, and would slow every start. */
const maxPromptLength = 10_000

type HistoryKey = Pick<Setup, "home" | "workspace">

const fileOf = ({ home, workspace }: HistoryKey): string =>
  path.join(home, "history", `${createHash("sha256").update(workspace).digest("hex")}.json`)

/** The workspace's earlier prompts, oldest first. History is a convenience, so a fault in it stops nothing. */
export const loadHistory = (place: HistoryKey): Effect.Effect<ReadonlyArray<string>> =>
  Effect.tryPromise(() => fs.readFile(fileOf(place), "utf8")).pipe(
    Effect.flatMap(Schema.decode(History)),
    Effect.match({ onFailure: () => [], onSuccess: ({ prompts }) => prompts })
  )

export const remember = (place: HistoryKey, prompt: string): Effect.Effect<void> =>
  Effect.gen(function* () {
    if (prompt.length > maxPromptLength) return
    const prompts = [...(yield* loadHistory(place)).filter((known) => known !== prompt), prompt].slice(-historySize)
    const text = yield* Schema.encode(History)({ version: 1, prompts })
    yield* Effect.tryPromise(async () => {
      await fs.mkdir(path.dirname(fileOf(place)), { recursive: true, mode: 0o700 })
      await writeFileAtomic(fileOf(place), text, { mode: 0o600, fsync: false })
    })
  }).pipe(Effect.ignore)
