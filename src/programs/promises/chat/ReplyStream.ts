// One reply, as the chunks of the AI SDK's UI message stream.
import * as Effect from "effect/Effect"
import type { CallItem, ViewChange, ReplyItem, RequestItem, TurnEndItem } from "../../../layers/shared/view/items.js"
import { SessionView } from "../../../layers/shared/view/SessionView.js"
import type { JsonObject } from "../../../services/Message.js"
import type { WatchedEvent } from "../../../services/Progress.js"
import type { SessionHeader } from "../../../services/SessionEvent.js"
import {
  type Audience,
  inputOf,
  isFromUser,
  isOffered,
  isShownCall,
  metadataOf,
  outcomeOf,
  replyIdFor
} from "./parts.js"

/** The whole reply to a message, or what follows some requests in a reply that the browser has. */
export type ReplyStart = { readonly messageId: string } | { readonly requestIds: ReadonlySet<string> }

const finishReasons: Partial<Record<TurnEndItem["reason"]["kind"], string>> = {
  completed: "stop",
  "max-tokens": "length",
  "token-budget": "length"
}

export class ReplyStream {
  readonly #view: SessionView
  #out: Array<JsonObject> = []
  #started = false
  #end: TurnEndItem | "dropped" | undefined
  #step: string | undefined
  #parts = 0
  /** The open text and reasoning parts, and what each has been sent. */
  readonly #open = new Map<"text" | "reasoning", { readonly id: string; sent: string }>()

  constructor(
    header: SessionHeader,
    private readonly start: ReplyStart,
    private readonly audience: Audience
  ) {
    this.#view = new SessionView(header)
  }

  get ended(): boolean {
    return this.#end !== undefined
  }

  /** Takes the log from its first event on. */
  take(events: Iterable<WatchedEvent>): Array<JsonObject> {
    for (const event of events) {
      if (this.ended) break
      for (const change of this.#view.apply(event)) {
        if (this.#started) this.#change(change)
        else this.#lookForStart(change)
      }
    }
    return this.#drain()
  }

  /** Requests come last, since the browser answers in a new request once this one has ended. */
  finish(): Effect.Effect<Array<JsonObject>> {
    return Effect.gen(this, function* () {
      const end = this.#end
      for (const item of end ? [] : this.#view.unfinished) {
        if (item.kind === "request" && this.#started && (yield* isOffered(item, this.audience))) this.#offer(item)
      }
      this.#endStep()
      if (end === "dropped") return [{ type: "error", errorText: "The message was not delivered." }]
      const messageMetadata = end ? metadataOf(end, this.audience) : { status: this.#view.state.activity }
      const finishReason = end ? (finishReasons[end.reason.kind] ?? "other") : "tool-calls"
      this.#out.push({ type: "message-metadata", messageMetadata })
      if ("error" in messageMetadata) this.#out.push({ type: "error", errorText: messageMetadata.error })
      else this.#out.push(end?.reason.kind === "aborted" ? { type: "abort" } : { type: "finish", finishReason })
      return this.#drain()
    })
  }

  #drain(): Array<JsonObject> {
    const chunks = this.#out
    this.#out = []
    return chunks
  }

  #lookForStart({ item }: ViewChange): void {
    const { start } = this
    const messageMetadata = { status: "running" }
    if ("requestIds" in start) {
      this.#started = item.kind === "request" && start.requestIds.has(item.waiting.id)
      if (this.#started) this.#out.push({ type: "start", messageMetadata })
    } else if (isFromUser(item) && item.message.id === start.messageId) {
      if (item.state === "dropped") this.#end = "dropped"
      this.#started = item.state === "delivered"
      if (this.#started) this.#out.push({ type: "start", messageId: replyIdFor(start.messageId), messageMetadata })
    }
  }

  #change({ item, previous, appended }: ViewChange): void {
    if (item.kind === "reply") this.#reply(item, appended)
    else if (item.kind === "turn-end") this.#end = item
    else if (isShownCall(item)) this.#call(item, previous && isShownCall(previous) ? previous : undefined)
  }

  #reply(reply: ReplyItem, appended: ViewChange["appended"]): void {
    if (this.#step !== reply.key) {
      this.#endStep()
      this.#step = reply.key
      this.#out.push({ type: "start-step" })
    }
    for (const kind of ["reasoning", "text"] as const) {
      const sent = this.#open.get(kind)?.sent ?? ""
      // The stream cannot take words back, so those of a failed try are marked for the page to hide.
      if (reply.state === "abandoned" || (!appended && !reply[kind].startsWith(sent))) this.#endPart(kind, "discarded")
      if (reply.state !== "abandoned") this.#write(kind, reply[kind])
      if (reply.state !== "streaming") this.#endPart(kind)
    }
  }

  #write(kind: "text" | "reasoning", whole: string): void {
    let part = this.#open.get(kind)
    if (whole.length === (part?.sent.length ?? 0)) return
    if (part === undefined) {
      this.#open.set(kind, (part = { id: `${this.#step}.${this.#parts++}`, sent: "" }))
      this.#out.push({ type: `${kind}-start`, id: part.id })
    }
    this.#out.push({ type: `${kind}-delta`, id: part.id, delta: whole.slice(part.sent.length) })
    part.sent = whole
  }

  #endPart(kind: "text" | "reasoning", discarded?: "discarded"): void {
    const id = this.#open.get(kind)?.id
    if (!this.#open.delete(kind)) return
    this.#out.push({ type: `${kind}-end`, id, ...(discarded && { providerMetadata: { bridle: { discarded: true } } }) })
  }

  #endStep(): void {
    this.#endPart("reasoning")
    this.#endPart("text")
    if (this.#step !== undefined) this.#out.push({ type: "finish-step" })
    this.#step = undefined
  }

  #call(call: CallItem, previous: CallItem | undefined): void {
    const toolCallId = call.callId
    if (previous === undefined || previous.arguments !== call.arguments) {
      this.#out.push({ type: "tool-input-available", toolCallId, toolName: call.name, input: inputOf(call) })
    }
    const outcome = outcomeOf(call, this.audience)
    if (outcome === undefined) return
    const { state, ...fields } = outcome
    this.#out.push({ type: `tool-${state}`, toolCallId, ...fields })
  }

  #offer({ waiting, callId }: RequestItem): void {
    const isShown = this.#view.unfinished.some((item) => isShownCall(item) && item.callId === callId)
    if (isShown) this.#out.push({ type: "tool-approval-request", approvalId: waiting.id, toolCallId: callId })
  }
}
