import { compactionDone } from "../../../services/Compaction.js"
import { addUsage, noUsage, type Usage } from "../../../services/Message.js"
import type { PermissionState } from "../../../services/Permissions.js"
import { planModeChanged } from "../../../services/PlanMode.js"
import { type BuiltInEvent, isBuiltIn, type SessionEvent, type SessionHeader } from "../../../services/SessionEvent.js"
import { type Todo, todoWrite } from "../../../services/Todos.js"
import { workspaceMoved } from "../../../services/workspaceMoves.js"
import { foldPermissions, leastPermissions } from "../log/foldPermissions.js"

/** What a status line needs. It is what the log says: a turn that a crash cut off is open until the session resumes. */
export interface ViewState {
  readonly header: SessionHeader
  readonly workspace: string
  readonly title: string | undefined
  readonly preset: string
  readonly model: string | undefined
  readonly permissions: PermissionState
  readonly planning: boolean
  readonly todos: ReadonlyArray<Todo>
  /** `waiting`: the open turn has a request that nobody has answered. */
  readonly activity: "idle" | "running" | "waiting"
  /** The ids of those requests. */
  readonly awaited: ReadonlyArray<string>
  /** The open turn, else the last one. 0 while the session is blank. */
  readonly turn: number
  readonly step: number
  readonly turnUsage: Usage
  /** With its subagents', and without what a fork copied. */
  readonly usage: Usage
  /** The size of the last request and its reply, or of what compaction left. 0 before the first. */
  readonly contextTokens: number
}

export const initialState = (header: SessionHeader): ViewState => ({
  header,
  workspace: header.cwd,
  title: undefined,
  preset: header.agentPreset,
  model: undefined,
  permissions: leastPermissions,
  planning: false,
  todos: [],
  activity: "idle",
  awaited: [],
  turn: 0,
  step: 0,
  turnUsage: noUsage,
  usage: noUsage,
  contextTokens: 0
})

const spent = (state: ViewState, seq: number, usage: Usage): ViewState => ({
  ...state,
  turnUsage: state.activity === "idle" ? state.turnUsage : addUsage(state.turnUsage, usage),
  usage: seq < (state.header.seedLength ?? 0) ? state.usage : addUsage(state.usage, usage)
})

const awaiting = (state: ViewState, awaited: ReadonlyArray<string>): ViewState =>
  state.activity === "idle" ? state : { ...state, awaited, activity: awaited.length > 0 ? "waiting" : "running" }

const foldCore = (state: ViewState, event: BuiltInEvent): ViewState => {
  const { type, data, seq } = event
  switch (type) {
    case "turn/start":
      return { ...state, activity: "running", turn: data.turn, step: 0, turnUsage: noUsage }
    case "turn/end":
      return { ...state, activity: "idle", awaited: [] }
    case "step/start":
      return { ...state, step: data.step }
    case "assistant/message":
      if (data.usage === undefined) return state
      return { ...spent(state, seq, data.usage), contextTokens: data.usage.inputTokens + data.usage.outputTokens }
    case "usage/added":
      return spent(state, seq, data.usage)
    case "request/opened":
      // A turn does not wait for a plugin's run.
      return data.kind === "run" ? state : awaiting(state, [...state.awaited, data.id])
    case "approval/asked":
      return awaiting(state, [...state.awaited, data.id])
    case "approval/decided":
    case "request/closed":
      return awaiting(
        state,
        state.awaited.filter((id) => id !== data.id)
      )
    case "session/title":
      return { ...state, title: data.title }
    case "agent-preset/selected":
      return { ...state, preset: data.agentPreset }
    case "model/selected":
      return { ...state, model: data.model }
    default: {
      const permissions = foldPermissions(state.permissions, event)
      return permissions === state.permissions ? state : { ...state, permissions }
    }
  }
}

/** The same object if the event changes nothing. */
export const foldState = (state: ViewState, event: SessionEvent): ViewState => {
  if (todoWrite.is(event)) return { ...state, todos: event.data.todos }
  if (planModeChanged.is(event)) return { ...state, planning: event.data.active }
  if (compactionDone.is(event)) return { ...state, contextTokens: event.data.tokensAfter }
  if (workspaceMoved.is(event)) return { ...state, workspace: event.data.cwd }
  return isBuiltIn(event) ? foldCore(state, event) : state
}
