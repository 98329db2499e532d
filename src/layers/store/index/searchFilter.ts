import type { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import type { SessionSearch } from "../../../services/SessionStore.js"
import { includesSubagents } from "../../shared/log/searchIn.js"

/** Both indexes keep text from a log as JSON, since PostgreSQL refuses a NUL and SQLite ends a string at one. */
export const asColumn = (text: string | undefined): string | null => (text === undefined ? null : JSON.stringify(text))

/** The conditions of a search, besides its text and parent, on the columns that both indexes have. */
export const filtersOf = (sql: SqlClient, query: SessionSearch): Array<Fragment> => {
  const { owner, origin, workspace, idPrefix, ids, exceptIds, damaged } = query
  return [
    damaged ? undefined : sql`origin IS NOT NULL`,
    includesSubagents(query) ? undefined : sql`COALESCE(origin, '') <> ${asColumn("subagent")}`,
    origin === undefined ? undefined : sql`origin = ${asColumn(origin)}`,
    owner === undefined ? undefined : sql`owner = ${asColumn(owner)}`,
    workspace === undefined ? undefined : sql`folder = ${asColumn(workspace)}`,
    idPrefix ? sql`substr(id, 1, ${idPrefix.length}) = ${idPrefix}` : undefined,
    ids && (ids.length > 0 ? sql.in("id", ids) : sql`1 = 0`),
    exceptIds?.length ? sql`NOT ${sql.in("id", exceptIds)}` : undefined
  ].filter((filter) => filter !== undefined)
}
