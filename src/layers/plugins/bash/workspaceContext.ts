import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { PromptSection } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import * as SessionEvent from "../../../services/SessionEvent.js"
import type { Shell } from "../../../services/Shell.js"
import { currentWorkspace } from "../../shared/files/workspace.js"

const described = SessionEvent.define("workspace/described", Schema.Struct({ text: Schema.String }), {
  ignorable: true
})

const describe = Effect.fnUntraced(function* (session: SessionHandle) {
  const logged = session.log.find(described.is)
  if (logged !== undefined) return logged.data.text
  const workspace = yield* currentWorkspace
  // A session that began without this section does not get it later, since providers cache the system prompt.
  if (workspace.describe === undefined || session.log.some(SessionEvent.is("request/header"))) return ""
  const { sandbox: mode, network, git, addDirs } = session.permissions
  const place = { workspace: session.workspace, tempDir: yield* session.tempDir, readable: [], protect: [], hide: [] }
  const text = yield* workspace.describe({ ...place, mode, network, git, addDirs })
  // Inside a turn this only queues the event, and the turn reports a store that fails.
  if (text !== "") yield* Effect.ignore(session.append(described, { text }))
  return text
})

/** Tells the model what it may write, and git's branch and status. They are read once, and then come from the log. */
export const workspaceContext = (): PromptSection<Session | Shell> => {
  const known = new WeakMap<SessionHandle, string>()
  return {
    name: "workspace-context",
    order: 910,
    text: Effect.flatMap(Session, (session) => {
      const text = known.get(session)
      return text === undefined
        ? Effect.tap(describe(session), (found) => known.set(session, found))
        : Effect.succeed(text)
    })
  }
}
