import type { SessionQuery, SessionSummary } from "../../services/SessionStore.js"

/** The part of `all` that a query asks for, last written first. */
export const pageOf = <S extends SessionSummary>(
  all: ReadonlyArray<S>,
  { workspace, subagents = false, offset = 0, limit = Infinity }: SessionQuery = {}
): Array<S> =>
  all
    .filter(({ header }) => (subagents || header?.origin !== "subagent") && (workspace ?? header?.cwd) === header?.cwd)
    .sort((a, b) => b.updatedAt - a.updatedAt || (a.id < b.id ? -1 : 1))
    .slice(offset, offset + limit)
