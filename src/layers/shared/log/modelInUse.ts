import { is, type SessionEvent } from "../../../services/SessionEvent.js"

const startsAfresh = ["turn/start", "turn/end", "model/selected"]

/** The fallback that the running turn has gone on with, if any, else the session's own model. */
export const modelInUse = (log: ReadonlyArray<SessionEvent>, own: string): string => {
  const last = log.findLast(({ type }) => type === "request/header" || startsAfresh.includes(type))
  return last !== undefined && is(last, "request/header") ? last.data.header.config.model : own
}
