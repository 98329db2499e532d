// A header never changes, so only its log tells that a session's folder has moved.
import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import { Sessions } from "../../services/Sessions.js"
import type { SessionSummary, StoreError } from "../../services/SessionStore.js"
import { workspaceOf } from "../../services/workspaceMoves.js"
import { resolveLinks, statOf } from "../../layers/shared/files/realPath.js"

/** A link in a folder's old place says that it has moved. */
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

/** The latest session that a person opened, of those that work in this folder now. */
export const latestIn = (workspace: string): Effect.Effect<string | undefined, StoreError, Sessions> =>
  Effect.map(Sessions.list({ workspace, origin: "person", damaged: true, limit: 1 }), ([latest]) => latest?.id)

/** `given` is the folder of `--cwd`. It may differ from the session's only if that one is gone. */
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
