import type { Overview } from "../../../services/SessionOperations.js"
import type { SessionSearch } from "../../../services/SessionStore.js"
import type { SessionState } from "./schemas.js"

/** No log says whether its turn still runs, so a search by state goes by what the server has under way. */
export const sessionsInState = (state: SessionState, { live, waiting }: Overview): SessionSearch => {
  const waits = new Set(waiting.map(({ sessionId }) => sessionId))
  const runs = live.filter(({ id, status }) => status === "running" && !waits.has(id)).map(({ id }) => id)
  return state === "idle" ? { exceptIds: [...waits, ...runs] } : { ids: state === "running" ? runs : [...waits] }
}
