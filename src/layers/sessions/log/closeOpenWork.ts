import { failure, type Outcome } from "../../../services/Tool.js"
import type { SessionLog } from "./SessionLog.js"

export const logResult = (
  log: SessionLog,
  call: { readonly callId: string; readonly name: string; readonly caller?: string | undefined },
  { content, isError, code, meta }: Outcome
): void =>
  log.append("tool/result", {
    turn: log.state.turn,
    step: log.state.step,
    message: { role: "tool", callId: call.callId, name: call.name, content, isError },
    ...(isError && { error: { code: code ?? "TOOL_FAILED" } }),
    ...(meta && { meta }),
    ...(call.caller !== undefined && { caller: call.caller })
  })

export const interrupted: Outcome = failure(
  "ABORTED",
  "This call was interrupted and its outcome is unknown. It was not run again. Check what it did before repeating it."
)

const neverStarted = failure("ABORTED_BEFORE_DISPATCH", "The turn was interrupted before this call started.")

/** Closes a turn's open approvals, calls and step, so that history is valid. `finished` has results not yet logged. */
export const closeOpenStep = (log: SessionLog, finished?: ReadonlyMap<string, Outcome>): void => {
  const { state } = log
  for (const id of state.openApprovals) log.append("approval/decided", { id, outcome: "cancelled" })
  for (const [callId, call] of state.openCalls) {
    // A plugin's own call may outlast the turn.
    if (call.caller !== undefined) continue
    logResult(log, { callId, ...call }, finished?.get(callId) ?? (call.started ? interrupted : neverStarted))
  }
  if (state.stepOpen) log.append("step/end", { turn: state.turn, step: state.step })
}

/** Closes whatever a crash, or the cut of a fork, left open. */
export const closeAfterCrash = (log: SessionLog): void => {
  const { state } = log
  closeOpenStep(log)
  for (const [callId, call] of state.openCalls) logResult(log, { callId, ...call }, interrupted)
  for (const commandId of state.openCommands)
    log.append("command/done", { commandId, kind: "error", text: "Interrupted." })
  if (state.turnOpen) log.append("turn/end", { turn: state.turn, reason: { kind: "interrupted" } })
}
