import { isDurable, type OpenRequest, outlastsProcess } from "../../../services/Pending.js"
import { failure, type Outcome } from "../../../services/Tool.js"
import type { Interruption, Resolution } from "../../../services/Waiting.js"
import type { OpenCall } from "./LogState.js"
import type { LiveLog } from "./LiveLog.js"

/** Logs the end of a request: `approval/decided` for an approval, and `request/closed` for any other kind. */
export const logResolution = (
  log: LiveLog,
  { waiting: { kind, id } }: OpenRequest,
  resolution: Resolution,
  by?: string
): void => {
  const answerer = by === undefined ? {} : { by }
  if (kind === "approval" && resolution.outcome !== "answered" && resolution.outcome !== "approved") {
    log.append("approval/decided", { id, ...resolution, ...answerer })
  } else log.append("request/closed", { id, resolution, ...answerer })
}

export const logResult = (
  log: LiveLog,
  call: { readonly callId: string; readonly name: string; readonly caller?: string | undefined },
  { content, isError, code, meta }: Outcome
): void => {
  // A call can end with its request still open, as when the tool times out. Cancel the request.
  for (const open of log.state.pending.requests) {
    if (open.callId === call.callId && isDurable(open)) logResolution(log, open, { outcome: "cancelled" })
  }
  log.append("tool/result", {
    turn: log.state.turn,
    step: log.state.step,
    message: { role: "tool", callId: call.callId, name: call.name, content, isError },
    ...(isError && { error: { code: code ?? "TOOL_FAILED" } }),
    ...(meta && { meta }),
    ...(call.caller !== undefined && { caller: call.caller })
  })
}

export const interruptions: Readonly<Record<Interruption, string>> = {
  user: "The person stopped the turn",
  parent: "The agent that delegated this work stopped the turn",
  hook: "A hook stopped the turn",
  error: "A fault ended the turn",
  shutdown: "The session was shut down",
  withdrawn: "Whoever made the call gave it up",
  crash: "The session's process ended",
  fork: "This session was forked",
  expired: "Nobody answered in time",
  "not-deferrable": "This cannot wait for a later answer, since it does not outlast its process"
}

/** The result of a call that started and did not finish. */
const outcomeUnknown = (cause: Interruption): Outcome =>
  failure(
    "ABORTED",
    `${cause === "crash" ? "" : `${interruptions[cause]}. `}This call was interrupted and its outcome is unknown. ` +
      "It was not run again. Check what it did before repeating it."
  )

const neverStarted = (cause: Interruption): Outcome =>
  failure(
    "ABORTED_BEFORE_DISPATCH",
    `${interruptions[cause]} before this call started, so it did not run` +
      (cause === "fork" ? " here. It may still run in the original session." : ".")
  )

const stoppedWaiting = (cause: Interruption): Outcome =>
  failure("ABORTED", `${interruptions[cause]} while this call waited for the person, so it did not go on.`)

/** The result of a call that will not finish. Only one that started has an unknown outcome. */
export const cutShort = ({ stage }: OpenCall, cause: Interruption): Outcome =>
  (stage === "started" ? outcomeUnknown : stage === "paused" ? stoppedWaiting : neverStarted)(cause)

/** Closes what cannot go on in a later process, and leaves the turn open. `finished` has results not yet logged. */
export const closeRunningWork = (log: LiveLog, cause: Interruption, finished?: ReadonlyMap<string, Outcome>): void => {
  const { state } = log
  for (const open of state.pending.requests) {
    if (open.waiting.kind === "approval" && !isDurable(open)) logResolution(log, open, { outcome: "cancelled", cause })
  }
  for (const [callId, call] of state.openCalls) {
    // A plugin's own call may outlast the turn.
    if (call.caller !== undefined) continue
    const outcome = finished?.get(callId) ?? (call.stage === "started" ? outcomeUnknown(cause) : undefined)
    if (outcome !== undefined) logResult(log, { callId, ...call }, outcome)
  }
}

/** Closes a turn's open requests, calls and step, so that history is valid. */
export const closeOpenStep = (log: LiveLog, cause: Interruption, finished?: ReadonlyMap<string, Outcome>): void => {
  const { state } = log
  for (const open of state.pending.requests) {
    if (open.waiting.kind === "approval" || isDurable(open)) logResolution(log, open, { outcome: "cancelled", cause })
  }
  for (const [callId, call] of state.openCalls) {
    if (call.caller !== undefined) continue
    logResult(log, { callId, ...call }, finished?.get(callId) ?? cutShort(call, cause))
  }
  if (state.stepOpen) log.append("step/end", { turn: state.turn, step: state.step })
}

/**
 * Closes whatever a crash, or the cut of a fork, left open. After a crash, a turn that waits for a person stays open,
 * and with `takeUp` so does one that was paused between steps.
 */
export const closeAfter = (log: LiveLog, cause: "crash" | "fork", takeUp: boolean = false): void => {
  const { state } = log
  const goesOn =
    cause === "crash" &&
    state.turnOpen &&
    (state.pending.pausedAt === undefined ? outlastsProcess(state.pending) : takeUp)
  for (const open of state.pending.requests) {
    if (!isDurable(open)) logResolution(log, open, { outcome: "cancelled", cause })
  }
  if (goesOn) closeRunningWork(log, cause)
  else closeOpenStep(log, cause)
  for (const [callId, call] of state.openCalls) {
    if (call.caller === undefined) continue
    logResult(log, { callId, ...call }, cutShort(call, cause))
  }
  for (const commandId of state.openCommands)
    log.append("command/done", { commandId, kind: "error", text: "Interrupted." })
  if (state.turnOpen && !goesOn) log.append("turn/end", { turn: state.turn, reason: { kind: "interrupted" } })
}
