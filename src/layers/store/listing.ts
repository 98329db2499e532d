import type { SessionQuery, SessionSummary } from "../../services/SessionStore.js"

/** The part of `all` that a query asks for, last written first. */
export const pageOf = <S extends SessionSummary>(
  all: ReadonlyArray<S>,
  { owner, parent, workspace, subagents = false, offset = 0, limit = Infinity }: SessionQuery = {}
): Array<S> =>
  all
    .filter(({ header }) => (subagents || header?.origin !== "subagent") && (workspace ?? header?.cwd) === header?.cwd)
    .filter(({ header }) => (owner ?? header?.owner) === header?.owner)
    .filter(({ header }) => (parent ?? header?.parentSession) === header?.parentSession)
    .sort((a, b) => b.updatedAt - a.updatedAt || (a.id < b.id ? -1 : 1))
    .slice(offset, offset + limit)
