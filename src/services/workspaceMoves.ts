import * as Schema from "effect/Schema"
import * as SessionEvent from "./SessionEvent.js"

/** The session goes on in another folder than its header's. */
export const workspaceMoved: SessionEvent.EventType<{ readonly cwd: string }> = SessionEvent.define(
  "workspace/moved",
  Schema.Struct({ cwd: Schema.String }),
  { ignorable: true }
)

/** Where a session works now. */
export const workspaceOf = (log: {
  readonly header: SessionEvent.SessionHeader
  readonly events: ReadonlyArray<SessionEvent.SessionEvent>
}): string => log.events.findLast(workspaceMoved.is)?.data.cwd ?? log.header.cwd
