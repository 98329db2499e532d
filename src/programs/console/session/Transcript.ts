import { events as dynamicEvents } from "../../../services/DynamicPlugin.js"
import { HookInvoked, HookResult } from "../../../services/HookRunner.js"
import { addUsage, noUsage, type Usage, type UserMessage } from "../../../services/Message.js"
import type { ModelDelta } from "../../../services/Models.js"
import { planModeChanged } from "../../../services/PlanMode.js"
import {
  type CoreEvent,
  isCore,
  isDelta,
  type LiveEvent,
  type SessionHeader,
  type TurnEndReason
} from "../../../services/SessionEvent.js"
import { type Todo, todoWrite } from "../../../services/Todos.js"
import type { Tone } from "../ui/parts.js"
import type { Item, ItemOf } from "./items.js"

const noDraft = { text: "", reasoning: "", retry: "" }

const endings: Readonly<Record<Exclude<TurnEndReason["kind"], "completed">, string>> = {
  aborted: "The turn was stopped.",
  blocked: "The turn was blocked.",
  error: "The turn failed.",
  interrupted: "The server stopped during this turn.",
  "max-steps": "The turn reached its step limit. Send a message to go on.",
  "max-tokens": "The answer was cut at the model's output limit.",
  "token-budget": "The turn used up its token budget. Send a message to go on."
}

/** What a session's events add up to. Each event costs the same, however many came before it. */
export class Transcript {
  readonly items: Array<Item> = []
  /** The reply that is being written. */
  draft = noDraft
  /** Messages of a person's that the model has not been given yet. */
  queued: ReadonlyArray<UserMessage> = []
  todos: ReadonlyArray<Todo> = []
  usage: Usage = noUsage
  preset: string
  title: string | undefined
  model: string | undefined
  sandbox: string | undefined
  planning = false
  blank = true
  turnOpen = false
  nextSeq = 0
  /** Where each item that still awaits an event is, by its kind and id. */
  readonly #places = new Map<string, number>()
  readonly #callOfApproval = new Map<string, string>()

  constructor(readonly header: SessionHeader) {
    this.preset = header.agentPreset
  }

  add(event: LiveEvent): void {
    if (isDelta(event)) return this.#addDelta(event.data)
    this.nextSeq = event.seq + 1
    if (todoWrite.is(event)) this.todos = event.data.todos
    else if (planModeChanged.is(event)) this.planning = event.data.active
    else if (HookInvoked.is(event)) this.#open(event.data.handlerId, { kind: "hook", hook: event.data })
    else if (HookResult.is(event)) this.#amend("hook", event.data.handlerId, { result: event.data })
    else if (dynamicEvents.requested.is(event)) this.#open(event.data.requestId, { kind: "run", request: event.data })
    else if (dynamicEvents.resolved.is(event)) this.#amend("run", event.data.requestId, { outcome: event.data.outcome })
    else if (isCore(event)) this.#addCore(event)
  }

  #addDelta(delta: ModelDelta): void {
    this.draft =
      delta.kind === "retry"
        ? { ...noDraft, retry: `Trying again (attempt ${delta.attempt}): ${delta.reason}` }
        : { ...this.draft, retry: "", [delta.kind]: this.draft[delta.kind] + delta.text }
  }

  #addCore({ type, data, seq }: CoreEvent): unknown {
    switch (type) {
      case "turn/start":
        this.blank = false
        return (this.turnOpen = true)
      case "turn/end":
        return this.#endTurn(data.reason)
      case "agent/inbox/spliced":
        return (this.queued = [...this.queued, ...data.inserted].filter(
          ({ id, source }) => source.kind === "user" && !data.removed.includes(id)
        ))
      case "user/message":
        this.queued = this.queued.filter(({ id }) => id !== data.id)
        return this.items.push({ kind: "message", message: data })
      case "assistant/message":
        this.draft = noDraft
        if (data.usage && seq >= (this.header.seedLength ?? 0)) this.usage = addUsage(this.usage, data.usage)
        for (const block of data.message.content) {
          if (block.type !== "tool-call" && block.text.trim() !== "")
            this.items.push({ kind: block.type, text: block.text })
        }
        return
      case "usage/added":
        return seq >= (this.header.seedLength ?? 0) && (this.usage = addUsage(this.usage, data.usage))
      case "tool/call":
        return this.#open(data.callId, { kind: "tool", call: data })
      case "tool/rewritten": {
        const call = this.#find("tool", data.callId)?.call
        return (
          call &&
          this.#amend("tool", data.callId, {
            call: { ...call, arguments: JSON.stringify(data.arguments) },
            rewritten: true
          })
        )
      }
      case "tool/result":
        return this.#amend("tool", data.message.callId, { result: data })
      case "approval/asked":
        this.#callOfApproval.set(data.id, data.callId)
        return this.#amend("tool", data.callId, { approval: "asked" })
      case "approval/decided":
        return this.#amend("tool", this.#callOfApproval.get(data.id), { approval: data.outcome })
      case "permission/grant":
        return this.#note("plain", `Allowed for this session: ${data.rules.join(", ")}`)
      case "command/run":
        return this.#open(data.commandId, { kind: "command", line: `/${data.name} ${data.args ?? ""}`.trim() })
      case "command/done":
        return this.#amend("command", data.commandId, { result: data })
      case "session/notice":
        return this.#note(data.level === "warning" ? "warn" : "plain", data.text)
      case "session/title":
        return (this.title = data.title)
      case "agent-preset/selected":
        return (this.preset = data.agentPreset)
      case "model/selected":
        return (this.model = data.model)
      case "sandbox/mode":
        return (this.sandbox = data.mode)
      default:
        return
    }
  }

  #endTurn(reason: TurnEndReason): void {
    this.turnOpen = false
    this.draft = noDraft
    if (reason.kind === "completed") return
    if (reason.kind === "token-budget" && reason.message) return this.#note("warn", reason.message)
    const detail = "message" in reason && reason.message ? ` ${reason.message}` : ""
    this.#note(reason.kind === "error" ? "bad" : "warn", endings[reason.kind] + detail)
  }

  #note(tone: Tone, text: string): void {
    this.items.push({ kind: "note", tone, text })
  }

  #open(id: string, item: Item): void {
    this.#places.set(`${item.kind} ${id}`, this.items.push(item) - 1)
  }

  #find(kind: "tool", id: string): ItemOf<"tool"> | undefined {
    const item = this.items[this.#places.get(`${kind} ${id}`) ?? -1]
    return item?.kind === kind ? item : undefined
  }

  #amend<Kind extends Item["kind"]>(kind: Kind, id: string | undefined, change: Partial<ItemOf<Kind>>): void {
    const place = this.#places.get(`${kind} ${id}`) ?? -1
    const item = this.items[place]
    if (item !== undefined) this.items[place] = { ...item, ...change }
  }
}
