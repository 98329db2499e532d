import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { Session } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import { ToolError } from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import type { WorkspacePath } from "../../../services/Workspace.js"
import { afterRefusal } from "../text/afterRefusal.js"
import { isInside } from "./realPath.js"
import { denied } from "./refusals.js"
import { currentWorkspace } from "./workspace.js"

export interface Place extends WorkspacePath {
  /** For messages: relative to the workspace, if inside it. */
  readonly name: string
}

export const nameOf = (file: string, realWorkspace: string): string =>
  isInside(realWorkspace, file) ? path.relative(realWorkspace, file) || "." : file

/** Linux opens nothing longer, and following a path's links takes time by the square of its length. */
export const maxPathLength = 4096

type Located = Effect.Effect<Place, ToolError, Shell | Settings | ToolCall | Session>

/** Whether an escalation would reach anyone. If not, no refusal should suggest one. */
export const mayAsk: Effect.Effect<boolean, never, Session> = Effect.map(
  Session,
  ({ permissions }) => permissions.approval === "ask"
)

const locate = Effect.fnUntraced(function* (given: string, purpose: "read" | "write", escalates: boolean) {
  if (given.length > maxPathLength) {
    return yield* new ToolError({ code: "INVALID_ARGS", message: `A path has at most ${maxPathLength} characters.` })
  }
  if (/^~(\/|$)/.test(given)) {
    // Do not expand `~`: permission rules judge the path as written, so it must mean the same here.
    const whole = ((yield* Settings).userHome ?? os.homedir()) + given.slice(1)
    return yield* new ToolError({ code: "INVALID_ARGS", message: `"~" is not expanded in a path. Write ${whole}.` })
  }
  const confinement = yield* (yield* ToolCall).confinement
  // Both confined modes can read the same paths, and the read-only policy is quicker to work out.
  const mode = purpose === "read" && confinement.mode === "workspace-write" ? "read-only" : confinement.mode
  const location = yield* (yield* currentWorkspace).locate(given, { ...confinement, mode })
  const { access } = location
  if (access === "hidden" || (purpose === "write" && access !== "write")) {
    return yield* denied({ path: location.path, access }, confinement, escalates && (yield* mayAsk))
  }
  return { ...location, name: nameOf(location.path, confinement.workspace) }
})

export const locateToRead = (given: string): Located => locate(given, "read", false)

/** `escalates` says whether a refusal should point to `sandbox_permissions`. */
export const locateToWrite = (given: string, escalates: boolean): Located => locate(given, "write", escalates)

/** Whether a deny rule would refuse that tool this path. */
export const isDenied = (toolName: string, file: string): Effect.Effect<boolean, never, ToolCall> =>
  Effect.flatMap(ToolCall, (call) => call.isDenied?.(toolName, { kind: "path", path: file }) ?? Effect.succeed(false))

/** Locates a path for a tool that shows file contents. A deny rule against `read` applies to that tool too. */
export const locateToShow = (given: string): Located =>
  Effect.gen(function* () {
    const place = yield* locateToRead(given)
    if (!(yield* isDenied("read", given))) return place
    const message = `A rule denies reading ${place.name}. ${afterRefusal(yield* Session)}`
    return yield* new ToolError({ code: "DENIED", message })
  })
