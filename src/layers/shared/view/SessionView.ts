import { events as pluginEvents } from "../../../services/DynamicPlugin.js"
import { HookInvoked, HookResult } from "../../../services/HookRunner.js"
import type { AssistantBlock, ToolCallBlock } from "../../../services/Message.js"
import type { ModelDelta } from "../../../services/Models.js"
import { maxLiveOutput, type WatchedEvent } from "../../../services/Progress.js"
import {
  type BuiltInEvent,
  type CoreEventData,
  isBuiltIn,
  type SessionEvent,
  type SessionHeader
} from "../../../services/SessionEvent.js"
import { todoWrite } from "../../../services/Todos.js"
import { noExpiry, type Resolution, type Unanswered, type Waiting } from "../../../services/Waiting.js"
import { displayed, finalState, parseArguments, releaseDisplay } from "./calls.js"
import type { CallItem, ViewChange, Item, ItemOf, MessageItem, ReplyItem, RequestItem } from "./items.js"
import { foldState, initialState, type ViewState } from "./state.js"

const joined = (blocks: ReadonlyArray<AssistantBlock>, type: "text" | "reasoning"): string =>
  blocks.map((block) => (block.type === type ? block.text : "")).join("")

const ended = (resolution: Resolution): Pick<RequestItem, "state" | "resolution" | "cause"> => {
  if (resolution.outcome !== "cancelled" && resolution.outcome !== "unavailable")
    return { resolution, state: "answered" }
  const { cause, outcome }: Unanswered = resolution
  return { resolution, cause, state: cause === "expired" ? cause : outcome === "cancelled" ? outcome : "unanswered" }
}

/**
 * What a session's events add up to, for any front end. It does no I/O and reads no clock, so the same events give
 * the same view in Node and in a browser. Each event costs the same, however many came before it.
 */
export class SessionView {
  readonly #items: Array<Item> = []
  readonly #queue = new Map<string, MessageItem>()
  /** Where each item that awaits an event is, by its kind and id. */
  readonly #open = new Map<string, number>()
  /** The last reply's calls that are not logged as calls yet. A stopped turn gives them results all the same. */
  readonly #askedFor = new Map<string, ToolCallBlock>()
  /** Open calls of release 0.1, which logged no start. */
  readonly #unmarked = new Set<string>()
  #state: ViewState
  #draft: ReplyItem | undefined
  #nextSeq = 0
  #replies = 0
  #changes: Array<ViewChange> = []

  constructor(header: SessionHeader, events: Iterable<WatchedEvent> = []) {
    this.#state = initialState(header)
    for (const event of events) this.apply(event)
  }

  /** The transcript. It only grows, and an item that changes keeps its place. */
  get items(): ReadonlyArray<Item> {
    return this.#items
  }

  /** The reply that is being written. It joins `items` when it is logged. */
  get draft(): ReplyItem | undefined {
    return this.#draft
  }

  /** Messages that wait, oldest first. Each joins `items` when it is delivered or dropped. */
  get queue(): ReadonlyArray<MessageItem> {
    return [...this.#queue.values()]
  }

  /** The calls, requests, commands, hooks and plugin runs that have not ended, oldest first. */
  get unfinished(): ReadonlyArray<Item> {
    return [...this.#open.values()].flatMap((place) => this.#items[place] ?? [])
  }

  get state(): ViewState {
    return this.#state
  }

  /** Where to go on reading from. */
  get nextSeq(): number {
    return this.#nextSeq
  }

  /** Takes the next event, and gives the items that it changed. A logged event that it has had changes nothing. */
  apply(event: WatchedEvent): ReadonlyArray<ViewChange> {
    this.#changes = []
    if (event.seq !== undefined) {
      if (event.seq >= this.#nextSeq) this.#logged(event)
    } else if (event.type === "assistant/delta") this.#delta(event.data)
    else if (event.type === "assistant/draft") {
      if (this.#draft || event.data.text || event.data.reasoning) this.#redraft(event.data)
    } else if (event.type === "tool/output") this.#output(event.data.callId, event.data.text, event.data.replace)
    return this.#changes
  }

  #logged(event: SessionEvent): void {
    this.#nextSeq = event.seq + 1
    this.#state = foldState(this.#state, event)
    const key = String(event.seq)
    if (todoWrite.is(event)) this.#add({ kind: "todos", key, todos: event.data.todos })
    else if (HookInvoked.is(event)) this.#begin(event.data.handlerId, { kind: "hook", key, hook: event.data })
    else if (HookResult.is(event)) this.#finish("hook", event.data.handlerId, { result: event.data })
    else if (pluginEvents.requested.is(event)) {
      this.#begin(event.data.requestId, { kind: "plugin-run", key, request: event.data })
    } else if (pluginEvents.resolved.is(event)) {
      this.#finish("plugin-run", event.data.requestId, { outcome: event.data.outcome })
    } else if (isBuiltIn(event)) this.#core(event, key)
  }

  #core({ type, data, seq, time }: BuiltInEvent, key: string): void {
    const { header, step, turnUsage } = this.#state
    switch (type) {
      case "agent/inbox/spliced":
        // A fork does not inherit the messages that were in its parent's queue.
        return seq < (header.seedLength ?? 0) ? undefined : this.#splice(data, key)
      case "user/message": {
        const previous = this.#queue.get(data.id)
        this.#queue.delete(data.id)
        return this.#add({ kind: "message", key: previous?.key ?? key, message: data, state: "delivered" }, previous)
      }
      case "assistant/message":
        return this.#replied(data)
      case "tool/call":
        return this.#called(data, key)
      case "tool/rewritten": {
        const { callId, display, arguments: args } = data
        const name = this.#unmarked.has(callId) ? this.#find("call", callId)?.name : undefined
        const shown = displayed(name === undefined ? display : releaseDisplay(name, args), args, "")
        return this.#amend("call", callId, { ...shown, rewritten: true })
      }
      case "tool/start":
        return this.#amend("call", data.callId, { state: "running" })
      case "tool/result":
        return this.#returned(data, key)
      case "approval/asked": {
        const { sandbox: _sandbox, ...asked } = data
        const times = { sessionId: header.id, askedAt: time, expiresAt: noExpiry }
        const request = { ...asked, sessionId: header.id }
        return this.#asked({ kind: "approval", id: data.id, ...times, request }, data.callId, key)
      }
      case "request/opened": {
        const { callId, ...asked } = data
        return this.#asked({ ...asked, sessionId: header.id, askedAt: time, expiresAt: noExpiry }, callId, key)
      }
      case "request/waiting": {
        const { waiting } = this.#find("request", data.id) ?? {}
        const expiresAt = data.expiresAt ?? noExpiry
        return waiting && this.#changeRequest(data.id, { parked: true, waiting: { ...waiting, expiresAt } })
      }
      case "approval/decided": {
        const { id, by, ...resolution } = data
        return this.#changeRequest(id, { ...ended(resolution), by })
      }
      case "request/closed":
        return this.#changeRequest(data.id, { ...ended(data.resolution), by: data.by })
      case "command/run": {
        const line = `/${data.name} ${data.args ?? ""}`.trim()
        return this.#begin(data.commandId, { kind: "command", key, line, state: "running", text: "" })
      }
      case "command/done": {
        const state = data.kind === "success" ? "completed" : "failed"
        return this.#finish("command", data.commandId, { state, text: data.text ?? "" })
      }
      case "session/notice":
        return this.#add({ kind: "notice", key, level: data.level, text: data.text })
      case "permission/grant":
        return this.#add({
          kind: "notice",
          key,
          level: "info",
          text: `Allowed for this session: ${data.rules.join(", ")}`
        })
      case "turn/end":
        if (this.#draft) this.#changes.push({ item: { ...this.#draft, state: "abandoned" }, previous: this.#draft })
        this.#endReply()
        for (const item of data.reason.kind === "interrupted" ? this.unfinished : []) {
          if (item.kind === "hook") this.#finish("hook", item.hook.handlerId, { interrupted: true })
        }
        return this.#add({ kind: "turn-end", key, ...data, steps: step, usage: turnUsage })
      default:
        return
    }
  }

  #splice({ target, inserted, removed, cause }: CoreEventData<"agent/inbox/spliced">, key: string): void {
    const state = target === "next-turn" ? "queued" : "steering"
    for (const [index, message] of inserted.entries()) {
      const item: MessageItem = { kind: "message", key: `${key}.${index}`, message, state }
      this.#queue.set(message.id, item)
      this.#changes.push({ item })
    }
    for (const id of removed) {
      const previous = this.#queue.get(id)
      this.#queue.delete(id)
      if (previous) this.#add({ ...previous, state: "dropped", cause }, previous)
    }
  }

  #blankReply(): ReplyItem {
    const key = `reply.${this.#replies}`
    return { kind: "reply", key, text: "", reasoning: "", state: "streaming", callsTools: false }
  }

  #endReply(): void {
    this.#draft = undefined
    this.#replies++
  }

  #redraft(change: Partial<ReplyItem>, appended?: ViewChange["appended"]): void {
    const previous = this.#draft
    this.#draft = { ...(previous ?? this.#blankReply()), ...change }
    this.#changes.push({ item: this.#draft, previous, appended })
  }

  #delta(delta: ModelDelta): void {
    if (delta.kind === "retry") return this.#redraft({ text: "", reasoning: "", retry: delta })
    const { kind: to, text } = delta
    this.#redraft({ [to]: (this.#draft?.[to] ?? "") + text, retry: undefined }, { to, text })
  }

  #replied({ message: { content }, interrupted }: CoreEventData<"assistant/message">): void {
    this.#askedFor.clear()
    for (const block of content) if (block.type === "tool-call") this.#askedFor.set(block.id, block)
    const words = { text: joined(content, "text"), reasoning: joined(content, "reasoning") }
    const state = interrupted ? "interrupted" : "done"
    this.#add({ ...this.#blankReply(), ...words, state, callsTools: this.#askedFor.size > 0 }, this.#draft)
    this.#endReply()
  }

  #called(call: Omit<CoreEventData<"tool/call">, "turn" | "step">, key: string): void {
    const { callId, name, caller, pending, arguments: rawArguments } = call
    const args = parseArguments(rawArguments)
    if (!pending) this.#unmarked.add(callId)
    const shown = displayed(pending ? call.display : releaseDisplay(name, args), args, rawArguments)
    const state = pending ? "pending" : "running"
    this.#begin(callId, {
      kind: "call",
      key,
      callId,
      name,
      caller,
      rawArguments,
      ...shown,
      rewritten: false,
      state,
      output: ""
    })
  }

  #output(callId: string, text: string, replace: boolean | undefined): void {
    const whole = replace ? text : (this.#find("call", callId)?.output ?? "") + text
    const output = whole.length > 2 * maxLiveOutput ? whole.slice(-maxLiveOutput) : whole
    this.#amend("call", callId, { output }, replace ? undefined : { to: "output", text })
  }

  #returned({ message, error, meta, caller }: CoreEventData<"tool/result">, key: string): void {
    const { callId, name, content, isError } = message
    if (this.#find("call", callId) === undefined) {
      this.#called({ callId, name, caller, arguments: this.#askedFor.get(callId)?.arguments ?? "", pending: true }, key)
    }
    const call = this.#find("call", callId)
    const result = { content, isError, code: error?.code, meta }
    this.#unmarked.delete(callId)
    if (call) this.#finish("call", callId, { result, state: finalState(call, result), output: "" })
  }

  #asked(waiting: Waiting, callId: string | undefined, key: string): void {
    const request: RequestItem = { kind: "request", key, waiting, callId, state: "waiting", parked: false }
    this.#begin(waiting.id, request)
    this.#amend("call", callId, { request, state: "waiting" })
  }

  #changeRequest(id: string, change: Partial<RequestItem>): void {
    const before = this.#find("request", id)
    if (before === undefined) return
    const request = { ...before, ...change }
    if (request.state === "waiting") this.#amend("request", id, change)
    else this.#finish("request", id, change)
    this.#amend("call", request.callId, { request, state: this.#stateAfter(request) })
  }

  /** A call's own approval comes before its start. Any other request comes from a tool that is running. */
  #stateAfter({ state, waiting, resolution, callId = "" }: RequestItem): CallItem["state"] {
    if (state === "waiting") return state
    if (waiting.kind !== "approval" || waiting.request.subagent) return "running"
    return this.#unmarked.has(callId) && resolution?.outcome === "allowed-once" ? "running" : "pending"
  }

  #add(item: Item, previous?: Item): void {
    this.#items.push(item)
    this.#changes.push({ item, previous })
  }

  #begin(id: string, item: Item): void {
    this.#open.set(`${item.kind} ${id}`, this.#items.length)
    this.#add(item)
  }

  #find<Kind extends Item["kind"]>(kind: Kind, id: string): ItemOf<Kind> | undefined {
    const isOfKind = (item: Item | undefined): item is ItemOf<Kind> => item?.kind === kind
    const item = this.#items[this.#open.get(`${kind} ${id}`) ?? -1]
    return isOfKind(item) ? item : undefined
  }

  #amend<Kind extends Item["kind"]>(
    kind: Kind,
    id: string | undefined,
    change: Partial<ItemOf<Kind>>,
    appended?: ViewChange["appended"]
  ): void {
    const place = (id === undefined ? undefined : this.#open.get(`${kind} ${id}`)) ?? -1
    const previous = this.#items[place]
    if (previous === undefined) return
    const item = { ...previous, ...change }
    this.#items[place] = item
    this.#changes.push({ item, previous, appended })
  }

  #finish<Kind extends Item["kind"]>(kind: Kind, id: string, change: Partial<ItemOf<Kind>>): void {
    this.#amend(kind, id, change)
    this.#open.delete(`${kind} ${id}`)
  }
}
