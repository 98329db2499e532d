import type { OwnLimits } from "../../../services/Limits.js"
import { addUsage, type Message, noUsage, type ToolMessage, type Usage } from "../../../services/Message.js"
import { foldPending, nothingPending, type Pending } from "../../../services/Pending.js"
import type { PermissionState } from "../../../services/Permissions.js"
import type { BuiltInEvent, CoreEventData, SessionHeader, ToolFilter } from "../../../services/SessionEvent.js"
import { foldPermissions, leastPermissions } from "../../shared/log/foldPermissions.js"

export interface OpenCall {
  readonly name: string
  /**
   * `asked-for`: it is in the model's reply. `called`: the pipeline has it. `started`: its tool runs. `paused`: its
   * tool waits for a person.
   */
  readonly stage: "asked-for" | "called" | "started" | "paused"
  /** From a log of release 0.1, which has no `tool/start`. It counts as started unless it is waiting for approval. */
  readonly unmarked?: boolean | undefined
  readonly caller?: string | undefined
}

/** What a subagent was given when it was opened. `toolFilters` includes those inherited from its parent. */
export interface Delegated {
  readonly persona: string | undefined
  readonly toolFilters: ReadonlyArray<ToolFilter>
  readonly approval: "ask" | "defer" | undefined
}

/** All that a session knows, folded from its events. Live and resumed sessions get there the same way. */
export class LogState {
  /** Only ever appended to. A replacement makes a new array. */
  history: Array<Message> = []
  preset: string
  unregisteredPreset = false
  model: string | undefined
  unregisteredModel = false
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
  pending: Pending = nothingPending
  limits: OwnLimits | undefined
  answerTimeoutMs: number | undefined
  delegated: Delegated | undefined
  /** The last reply's calls that have no result in the history yet. A result logged out of call order waits here. */
  readonly awaited = new Map<string, ToolMessage | undefined>()
  readonly openCommands = new Set<string>()
  readonly #seedLength: number

  constructor(private readonly header: SessionHeader) {
    this.preset = header.agentPreset
    this.#seedLength = header.seedLength ?? 0
  }

  apply(event: BuiltInEvent): void {
    this.#foldStage(event)
    this.pending = foldPending(this.pending, event, this.header)
    switch (event.type) {
      case "session/limits":
        this.limits = { ...this.limits, ...event.data.limits }
        this.answerTimeoutMs = event.data.answerTimeoutMs ?? this.answerTimeoutMs
        return
      case "session/delegated": {
        const { persona = this.delegated?.persona, toolFilter = [], approval } = event.data
        this.delegated = { persona, approval, toolFilters: (this.delegated?.toolFilters ?? []).concat(toolFilter) }
        return
      }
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
      case "tool/call": {
        const { callId, name, caller, pending } = event.data
        this.usedCallIds.add(callId)
        this.openCalls.set(callId, { name, caller, stage: pending ? "called" : "started", unmarked: !pending })
        return
      }
      case "tool/result":
        this.openCalls.delete(event.data.message.callId)
        if (event.data.caller === undefined) this.#answered(event.data.message)
        return
      case "history/replaced":
        this.history = this.history.toSpliced(event.data.start, event.data.count, ...event.data.messages)
        return
      case "request/header":
        this.requestHeader = event.data.header
        return
      case "agent-preset/selected":
        this.preset = event.data.agentPreset
        this.unregisteredPreset = event.data.unregistered === true
        return
      case "model/selected":
        this.model = event.data.model
        this.unregisteredModel = event.data.unregistered === true
        return
      case "session/title":
        this.title = event.data.title
        return
      case "command/run":
        return void this.openCommands.add(event.data.commandId)
      case "command/done":
        return void this.openCommands.delete(event.data.commandId)
      default:
        this.permissions = foldPermissions(this.permissions, event)
    }
  }

  #foldStage(event: BuiltInEvent): void {
    if (event.type === "tool/start") this.#stage(event.data.callId, () => "started")
    else if (event.type === "approval/asked") this.#stage(event.data.callId, (call) => call.unmarked && "called")
    else if (event.type === "approval/decided" && event.data.outcome === "allowed-once") {
      this.#stage(this.#askerOf(event.data.id), (call) => call.unmarked && "started")
    } else if (event.type === "request/waiting" && event.data.durable) {
      this.#stage(this.#askerOf(event.data.id), (call) => call.stage === "started" && "paused")
    }
  }

  /** Marks a call as not started, when its `tool/start` could not be stored and so its tool never ran. */
  notStarted(callId: string): void {
    this.#stage(callId, () => "called")
  }

  #askerOf(requestId: string): string | undefined {
    return this.pending.requests.find(({ waiting }) => waiting.id === requestId)?.callId
  }

  #stage(callId: string | undefined, next: (call: OpenCall) => OpenCall["stage"] | false | undefined): void {
    const call = callId === undefined ? undefined : this.openCalls.get(callId)
    const stage = call && next(call)
    if (callId !== undefined && call && stage) this.openCalls.set(callId, { ...call, stage })
  }

  /** Results enter the history in call order, whatever their order in the log. */
  #answered(message: ToolMessage): void {
    if (!this.awaited.has(message.callId)) return void this.history.push(message)
    this.awaited.set(message.callId, message)
    for (const [callId, result] of this.awaited) {
      if (result === undefined) return
      this.awaited.delete(callId)
      this.history.push(result)
    }
  }

  #replied({ seq, data }: BuiltInEvent<"assistant/message">): void {
    this.history.push(data.message)
    if (data.usage !== undefined && seq >= this.#seedLength) this.usage = addUsage(this.usage, data.usage)
    for (const block of data.message.content) {
      if (block.type !== "tool-call") continue
      this.usedCallIds.add(block.id)
      this.openCalls.set(block.id, { name: block.name, stage: "asked-for" })
      this.awaited.set(block.id, undefined)
    }
  }
}
