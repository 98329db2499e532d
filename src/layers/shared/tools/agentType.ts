import type { SessionHandle } from "../../../services/Session.js"
import { is } from "../../../services/SessionEvent.js"

/** The type of a subagent that was given none. */
export const generalPurpose = "general-purpose"

/** What kind of subagent the session was opened as, if any. */
export const agentTypeOf = ({ log, header, parent }: SessionHandle): string | undefined =>
  parent &&
  log
    .slice(header.seedLength)
    .filter(is("session/delegated"))
    .findLast(({ data }) => data.agentType !== undefined)?.data.agentType
