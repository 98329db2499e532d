// A header never changes, so only its log tells that a session's folder has moved.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { ConfigError } from "../../services/ConfigError.js"
import { is, type SessionEvent } from "../../services/SessionEvent.js"
import { Sessions } from "../../services/Sessions.js"
import type { SessionSummary, StoreError } from "../../services/SessionStore.js"
import { workspaceOf } from "../../services/workspaceMoves.js"
import { resolveLinks, statOf } from "../../layers/shared/files/realPath.js"

/** False if the folder is gone, or if a link has taken its place, which means that it has moved. */
const isStillThere = (folder: string): boolean =>
  statOf(folder)?.isDirectory() === true && resolveLinks(folder) === folder

/** A log that cannot be read is left for whoever opens it to report. */
const loggedWorkspace = ({
  id,
  header,
  workspace
}: SessionSummary): Effect.Effect<string | undefined, never, Sessions> =>
  workspace === undefined
    ? Effect.match(Sessions.read(id), { onSuccess: workspaceOf, onFailure: () => header?.cwd })
    : Effect.succeed(workspace)

/** For listings: it reads the log only of a session whose first folder is gone. */
export const listedWorkspace = (summary: SessionSummary): Effect.Effect<string | undefined, never, Sessions> =>
  summary.header === undefined || isStillThere(summary.header.cwd)
    ? Effect.succeed(summary.header?.cwd)
    : loggedWorkspace(summary)

const mostBlank = 100

/** A session that has run only these commands still counts as blank. */
const idleCommands = ["diff", "undo", "redo", "rewind", "help", "keys", "usage", "jobs", "resume", "clear", "exit"]

const isUse = (event: SessionEvent): boolean => {
  if (is(event, "command/run")) return !idleCommands.includes(event.data.name)
  // A plugin's message does not count, since a hook may add context to every new session.
  if (is(event, "agent/inbox/spliced")) return event.data.inserted.some(({ source }) => source.kind !== "plugin")
  return is(event, "turn/start")
}

/**
 * The latest session that a person opened and that now works in this folder. A blank session is chosen only if there is
 * no other, since editors leave those behind, as does `/undo` without `--continue`.
 */
export const latestIn = (workspace: string): Effect.Effect<string | undefined, StoreError, Sessions> =>
  Effect.gen(function* () {
    const latest = yield* Sessions.list({ workspace, origin: "person", damaged: true, limit: mostBlank })
    const isUsed = ({ id, title }: SessionSummary): Effect.Effect<boolean, never, Sessions> =>
      title === undefined
        ? Effect.match(Sessions.read(id), { onSuccess: ({ events }) => events.some(isUse), onFailure: () => true })
        : Effect.succeed(true)
    return (Option.getOrUndefined(yield* Effect.findFirst(latest, isUsed)) ?? latest[0])?.id
  })

/** Checks `given`, the folder of `--cwd`. It may differ from the session's folder only if that folder is gone. */
export const checkFolder = (
  summary: SessionSummary,
  given: string | undefined
): Effect.Effect<void, ConfigError, Sessions> =>
  Effect.flatMap(loggedWorkspace(summary), (folder) => {
    if (folder === undefined || folder === given) return Effect.void
    if (given === undefined && statOf(folder) === undefined) {
      const problem = `Session ${summary.id} works in ${folder}, which is gone. If it has moved, add --cwd NEW.`
      return new ConfigError({ problem })
    }
    return given !== undefined && isStillThere(folder)
      ? new ConfigError({ field: "--cwd", problem: `Session ${summary.id} works in ${folder}, which has not moved.` })
      : Effect.void
  })
