import { pluginMessage } from "../../../services/Message.js"
import { workspaceMoved, workspaceOf } from "../../../services/workspaceMoves.js"
import type { SessionLog } from "./SessionLog.js"

/** Logs the move, and tells the model, whose history is full of the old paths. `cwd` is a real path. */
export const moveWorkspace = (log: SessionLog, cwd: string): void => {
  const old = workspaceOf(log)
  if (cwd === old) return
  log.appendAny(workspaceMoved.type, { cwd }, workspaceMoved.ignorable)
  log.append("user/message", pluginMessage("workspace", `The workspace has moved from ${old} to ${cwd}.`))
}
