import { addUsage, type Message, noUsage, type Usage } from "../../../services/Message.js"
import type { PermissionState } from "../../../services/Permissions.js"
import type { CoreEvent, CoreEventData, SessionHeader } from "../../../services/SessionEvent.js"

export interface OpenCall {
  readonly name: string
  /** Its `tool/call` is logged, so the tool may have run. */
  readonly started: boolean
  readonly caller?: string | undefined
}

/** What a log that pins nothing would allow. */
const leastPermissions: PermissionState = {
  preset: "custom",
  sandbox: "read-only",
  approval: "ask",
  network: "off",
  rules: [],
  grants: []
}

/** All that a session knows, folded from its events. Live and resumed sessions get there the same way. */
export class LogState {
  /** Only ever appended to. A replacement makes a new array. */
  history: Array<Message> = []
  preset: string
  model: string | undefined
  title: string | undefined
  permissions: PermissionState = leastPermissions
  usage: Usage = noUsage
  requestHeader: CoreEventData<"request/header">["header"] | undefined
  turn = 0
  step = 0
  turnOpen = false
  stepOpen = false
  readonly usedCallIds = new Set<string>()
  readonly openCalls = new Map<string, OpenCall>()
  readonly openApprovals = new Set<string>()
  readonly openCommands = new Set<string>()
  readonly #seedLength: number

  constructor(header: SessionHeader) {
    this.preset = header.agentPreset
    this.#seedLength = header.seedLength ?? 0
  }

  apply(event: CoreEvent): void {
    switch (event.type) {
      case "turn/start":
        this.turn = event.data.turn
        this.step = 0
        this.turnOpen = true
        return
      case "turn/end":
        this.turnOpen = false
        return
      case "step/start":
        this.step = event.data.step
        this.stepOpen = true
        return
      case "step/end":
        this.stepOpen = false
        return
      case "user/message":
        return void this.history.push(event.data)
      case "assistant/message":
        return this.#replied(event)
      case "usage/added":
        if (event.seq >= this.#seedLength) this.usage = addUsage(this.usage, event.data.usage)
        return
      case "tool/call":
        this.usedCallIds.add(event.data.callId)
        this.openCalls.set(event.data.callId, { name: event.data.name, started: true, caller: event.data.caller })
        return
      case "tool/result":
        this.openCalls.delete(event.data.message.callId)
        if (event.data.caller === undefined) this.history.push(event.data.message)
        return
      case "history/replaced":
        this.history = this.history.toSpliced(event.data.start, event.data.count, ...event.data.messages)
        return
      case "request/header":
        this.requestHeader = event.data.header
        return
      case "agent-preset/selected":
        this.preset = event.data.agentPreset
        return
      case "model/selected":
        this.model = event.data.model
        return
      case "session/title":
        this.title = event.data.title
        return
      case "approval/asked":
        return void this.openApprovals.add(event.data.id)
      case "approval/decided":
        return void this.openApprovals.delete(event.data.id)
      case "command/run":
        return void this.openCommands.add(event.data.commandId)
      case "command/done":
        return void this.openCommands.delete(event.data.commandId)
      default:
        this.permissions = foldPermissions(this.permissions, event)
    }
  }

  #replied({ seq, data }: CoreEvent<"assistant/message">): void {
    this.history.push(data.message)
    if (data.usage !== undefined && seq >= this.#seedLength) this.usage = addUsage(this.usage, data.usage)
    for (const block of data.message.content) {
      if (block.type !== "tool-call") continue
      this.usedCallIds.add(block.id)
      this.openCalls.set(block.id, { name: block.name, started: false })
    }
  }
}

const foldPermissions = (state: PermissionState, event: CoreEvent): PermissionState => {
  switch (event.type) {
    case "permission/preset":
      return { ...state, preset: event.data.preset }
    case "sandbox/mode": {
      const { git: _git, addDirs: _addDirs, ...others } = state
      const { mode, git, addDirs } = event.data
      return { ...others, sandbox: mode, ...(git && { git }), ...(addDirs && { addDirs }) }
    }
    case "approval/policy":
      return { ...state, approval: event.data.policy }
    case "network/mode":
      return { ...state, network: event.data.mode }
    case "permission/rules":
      return { ...state, rules: [...state.rules, event.data.rules] }
    case "permission/grant":
      return { ...state, grants: [...state.grants, ...event.data.rules] }
    default:
      return state
  }
}
