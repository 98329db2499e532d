// The quick half of the index of files: what a listing shows. It parses only a log's ends, its titles and its moves.
import * as fs from "node:fs"
import { setImmediate } from "node:timers/promises"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SessionEvent } from "../../../services/SessionEvent.js"
import { workspaceMoved } from "../../../services/workspaceMoves.js"
import { digestOf } from "../../shared/log/searchable.js"
import { originOf } from "../../shared/log/searchIn.js"
import { rowsOf } from "../../shared/sql/sql.js"
import { eventOf, newline } from "../logFormat.js"
import { identityOf, linesAt } from "../logPages.js"
import { summarise, unlessUnreadable, withFile } from "../logSummary.js"
import type { ChangeMarks } from "./ChangeMarks.js"
import { asColumn } from "./searchFilter.js"

/** The logs that an index is of. */
export interface Logs {
  readonly marks: ChangeMarks
  ids(): Promise<ReadonlyArray<string>>
  fileOf(id: string): string
}

/** `scanned`: titles and moves have been looked for up to this byte. */
const Known = Schema.Struct({
  id: Schema.String,
  file: Schema.String,
  size: Schema.Number,
  changed_at: Schema.Number,
  scanned: Schema.Number,
  header: Schema.NullOr(Schema.String)
})
type Known = typeof Known.Type

const scanBytes = 1 << 20

const eventsWith = (lines: Buffer, type: string): Array<SessionEvent> => {
  const events: Array<SessionEvent> = []
  for (let found = lines.indexOf(`"${type}"`); found !== -1;) {
    const end = lines.indexOf(newline, found) + 1 || lines.length
    const event = eventOf(lines.subarray(lines.lastIndexOf(newline, found) + 1, end))
    if (event?.type === type) events.push(event)
    found = lines.indexOf(`"${type}"`, end)
  }
  return events
}

/** The last title and move between two bytes. */
const scan = async (
  file: string,
  start: number,
  end: number
): Promise<{
  readonly title: string | undefined
  readonly workspace: string | undefined
  readonly scanned: number
}> => {
  const events: Array<SessionEvent> = []
  let scanned = start
  for (;;) {
    const lines = unlessUnreadable(() => withFile(file, (fd) => linesAt(fd, scanned, end, scanBytes)))
    if (lines === undefined) break
    events.push(...eventsWith(lines, "session/title"), ...eventsWith(lines, workspaceMoved.type))
    scanned += lines.lastIndexOf(newline) + 1
    if (lines.at(-1) !== newline || scanned >= end) break
    await setImmediate()
  }
  return { ...digestOf(events), scanned }
}

interface Changes {
  readonly gone: Array<string>
  /** With `whole`, the row replaces all that was known of the log. Otherwise it only updates it. */
  readonly rows: Array<Readonly<Record<(typeof columns)[number] | "whole", unknown>>>
}

const fixed = ["id", "file", "header", "owner", "origin", "parent", "cwd"] as const
const growing = ["size", "changed_at", "scanned", "updated_at", "damaged", "title", "folder"] as const
const columns = [...fixed, ...growing]

const changesIn = async (logs: Logs, ids: ReadonlyArray<string>, known: ReadonlyArray<Known>): Promise<Changes> => {
  const byId = new Map(known.map((row) => [row.id, row]))
  const changes: Changes = { gone: [], rows: [] }
  for (const id of ids) {
    const [path, was] = [logs.fileOf(id), byId.get(id)]
    const stats = unlessUnreadable(() => fs.statSync(path))
    const file = stats && identityOf(stats)
    if (stats && was?.file === file && was?.size === stats.size && was.changed_at === stats.ctimeMs) continue
    const summary = summarise(id, path)
    if (summary === undefined) {
      if (was) changes.gone.push(id)
      continue
    }
    const { header, updatedAt, damaged } = summary
    const [size, headerText] = [stats?.size ?? 0, header ? JSON.stringify(header) : null]
    const grown = was && was.file === file && was.size < size && was.header === headerText ? was : undefined
    const { title, workspace, scanned } = await scan(path, grown?.scanned ?? 0, header ? size : 0)
    changes.rows.push({
      whole: grown === undefined,
      id,
      file: file ?? "",
      header: headerText,
      owner: asColumn(header?.owner),
      origin: asColumn(header && originOf(header)),
      parent: header?.parentSession,
      cwd: asColumn(header?.cwd),
      size,
      changed_at: stats?.ctimeMs ?? 0,
      scanned,
      updated_at: updatedAt,
      damaged: asColumn(damaged),
      title: asColumn(title),
      folder: asColumn(workspace ?? (grown ? undefined : header?.cwd))
    })
    if (size - (grown?.scanned ?? 0) > scanBytes / 8) await setImmediate()
  }
  return changes
}

/** Stores the changes, except where another process has stored newer data for a log meanwhile. */
const store = (sql: SqlClient, { gone, rows }: Changes): Effect.Effect<unknown, unknown> => {
  const fields = sql.unsafe([...columns, "whole"].map((name) => `value ->> '${name}' AS ${name}`).join(", "))
  const found = sql`(SELECT ${fields} FROM json_each(${JSON.stringify(rows)}))`
  const names = sql.unsafe(columns.join(", "))
  return sql.withTransaction(
    Effect.all([
      gone.length > 0 ? sql`DELETE FROM logs WHERE ${sql.in("id", gone)}` : Effect.void,
      sql`
        DELETE FROM logs WHERE id IN (
          SELECT found.id FROM ${found} AS found CROSS JOIN logs AS old ON old.id = found.id
          WHERE whole AND (old.file <> found.file OR old.changed_at <= found.changed_at)
        )`,
      sql`INSERT OR IGNORE INTO logs (${names}) SELECT ${names} FROM ${found} WHERE whole`,
      sql`
        UPDATE logs SET behind = 1, size = found.size, changed_at = found.changed_at, scanned = found.scanned,
          updated_at = found.updated_at, damaged = found.damaged,
          title = COALESCE(found.title, logs.title), folder = COALESCE(found.folder, logs.folder)
        FROM ${found} AS found
        WHERE NOT whole AND logs.id = found.id AND logs.file = found.file AND logs.size < found.size`
    ])
  )
}

/** Brings the listing of these logs up to date. Those that changed are then `behind`. */
export const listLogs = Effect.fnUntraced(function* (sql: SqlClient, logs: Logs, ids: Iterable<string>) {
  for (const [index, batch] of Arr.chunksOf(new Set(ids), 200).entries()) {
    if (index > 0) yield* Effect.promise(() => setImmediate())
    const known = yield* rowsOf(
      Known,
      sql`SELECT id, file, size, changed_at, scanned, header FROM logs WHERE ${sql.in("id", batch)}`
    )
    const changes = yield* Effect.tryPromise({ try: () => changesIn(logs, batch, known), catch: (error) => error })
    if (changes.gone.length + changes.rows.length > 0) yield* store(sql, changes)
  }
})
