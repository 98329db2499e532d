import { lastIn } from "../../../services/lastIn.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"

const startsAfresh = ["turn/start", "turn/end", "model/selected"]

const lastChoice = lastIn(({ type }: SessionEvent) => type === "request/header" || startsAfresh.includes(type))

/** The fallback that the running turn has gone on with, if any, else the session's own model. */
export const modelInUse = (log: ReadonlyArray<SessionEvent>, own: string): string => {
  const last = lastChoice(log)
  return last !== undefined && is(last, "request/header") ? last.data.header.config.model : own
}
