import { type AssistantBlock, type JsonObject, noUsage, type Usage } from "../../../services/Message.js"
import type { GenerateOptions, ModelDelta, ModelError, ModelReply } from "../../../services/Models.js"
import { asList, asObject, parseJson } from "../../shared/text/json.js"
import type { Endpoint } from "../Endpoint.js"
import { failure, filtered, refused, unfinished, unreadable } from "../failures.js"
import { numberOr, stringOr } from "../json.js"
import { callOverheadBytes, Tally } from "../Tally.js"
import { Envelope } from "./Envelope.js"
import { isFilled, OpaqueFields } from "./OpaqueFields.js"

/** `thinking` is a part of `content`. */
export type ReasoningField = "reasoning_content" | "reasoning" | "thinking"

type TextField = ReasoningField | "content" | "refusal"

interface Call {
  readonly id: string
  readonly index: unknown
  name: string
  arguments: string
  bytes: number
  readonly opaque: OpaqueFields
}

const failedFinish = /^(error|abort|aborted|insufficient_system_resource|network_error)$|malformed/i
const cutFinishes = ["length", "model_length", "max_tokens"]

/** Output of kinds that a session cannot hold. */
const unreadableFields = ["audio", "images", "function_call"]
const messageFields = new Set([
  "role",
  "index",
  "content",
  "refusal",
  "reasoning",
  "reasoning_content",
  "tool_calls",
  ...unreadableFields
])
const callFields = new Set(["id", "index", "type", "function"])

const toUsage = (usage: JsonObject, reportsCost: boolean): Usage => {
  const details = asObject(usage["prompt_tokens_details"])
  const read = numberOr(usage["prompt_cache_hit_tokens"] ?? details["cached_tokens"] ?? usage["cached_tokens"])
  const written = numberOr(details["cache_write_tokens"])
  const inputTokens = numberOr(usage["prompt_tokens"]) ?? 0
  const cost = reportsCost ? numberOr(usage["cost"]) : undefined
  // With a key of the user's own behind OpenRouter, `cost` is only its fee.
  const upstream = usage["is_byok"] ? numberOr(asObject(usage["cost_details"])["upstream_inference_cost"]) : undefined
  return {
    inputTokens,
    // Gemini and Grok charge for thinking, and count it only in the total.
    outputTokens: Math.max(
      numberOr(usage["completion_tokens"]) ?? 0,
      (numberOr(usage["total_tokens"]) ?? 0) - inputTokens
    ),
    ...(read !== undefined && { cacheReadTokens: read }),
    ...(written !== undefined && { cacheWriteTokens: written }),
    ...(cost !== undefined && { cost: cost + (upstream ?? 0) })
  }
}

/** Gathers the chunks of one reply. */
export class ChatReply {
  fromOllama = false
  readonly tally: Tally
  private text = ""
  private reasoning = ""
  private reasoningField: ReasoningField = "reasoning_content"
  private readonly calls: Array<Call> = []
  private finishReason = ""
  private readonly opaque = new OpaqueFields(messageFields)
  private readonly unread = new Set<string>()
  /** The JSON wrapping of the latest chunk, if that chunk held only text or reasoning. */
  private plain: Envelope<TextField> | undefined

  constructor(
    private readonly target: Endpoint,
    private readonly reportsCost: boolean,
    private readonly onDelta: ((delta: ModelDelta) => void) | undefined,
    private readonly onWarning?: GenerateOptions["onWarning"]
  ) {
    this.tally = new Tally(target)
  }

  isFinished(): boolean {
    return this.finishReason !== ""
  }

  /** Takes one chunk, or a whole completion. Gives an error if it spoils the reply. */
  add(data: string, event?: string): ModelError | "keep-alive" | undefined {
    if (event === "ping") return "keep-alive"
    const { plain } = this
    const piece = plain?.open(data)
    if (plain === undefined || piece === undefined) return this.addChunk(data) ?? this.tally.excess
    this.addPiece(plain.field, piece)
    return this.tally.excess
  }

  result(): ModelReply | ModelError {
    const { target, finishReason, reasoning } = this
    if (!this.isFinished()) return unfinished(target)
    if (failedFinish.test(finishReason)) return failure(target, "busy", `the reply ended with "${finishReason}"`)
    if (finishReason.startsWith("content_filter")) return filtered(target)
    if (finishReason === "model_context_window_exceeded") {
      return failure(target, "context-overflow", "the reply did not fit")
    }
    if (this.unread.size > 0) this.onWarning?.(unreadable(target, this.unread))

    const model = target.name
    const content: Array<AssistantBlock> = []
    const { fields } = this.opaque
    // Unknown fields on a message are nearly always signed reasoning, so they are stored with the reasoning block.
    if (reasoning !== "" || fields !== undefined) {
      const chatCompletions = {
        model,
        ...(reasoning !== "" && { field: this.reasoningField }),
        ...(fields && { fields })
      }
      content.push({ type: "reasoning", text: reasoning, providerMetadata: { chatCompletions } })
    }
    if (this.text !== "") content.push({ type: "text", text: this.text })
    for (const { id, name, arguments: input, opaque } of this.calls) {
      const attached = opaque.fields && { providerMetadata: { chatCompletions: { model, fields: opaque.fields } } }
      content.push({ type: "tool-call", id, name, arguments: input.trim() === "" ? "{}" : input, ...attached })
    }
    return {
      content,
      finish: cutFinishes.includes(finishReason) ? "length" : "stop",
      usage: this.tally.usage ?? noUsage
    }
  }

  private addChunk(data: string): ModelError | undefined {
    const { target, plain } = this
    const parsed = parseJson(data)
    if (parsed === undefined) return failure(target, "connection", `the stream holds broken JSON: ${data}`)
    const chunk = asObject(asList(parsed)[0] ?? parsed)
    if (chunk["error"] || chunk["object"] === "error") return refused(target, { body: data })
    if (chunk["usage"]) this.tally.usage = toUsage(asObject(chunk["usage"]), this.reportsCost)
    if (chunk["system_fingerprint"] === "fp_ollama") this.fromOllama = true

    const choice = asObject(asList(chunk["choices"])[0])
    if (choice["error"]) return refused(target, { body: JSON.stringify({ error: choice["error"] }) })
    const delta = asObject(choice["delta"] ?? choice["message"])
    const thought = delta["reasoning_content"] ? "reasoning_content" : "reasoning"
    const fields = [thought, delta["content"] ? "content" : "refusal"] as const
    const filled = fields.filter((field) => isFilled(delta[field]))
    for (const field of filled) this.addContent(field, delta[field])
    for (const field of unreadableFields) if (isFilled(delta[field])) this.unread.add(field)
    const opaqueBytes = this.opaque.add(delta)
    this.tally.addOverhead(opaqueBytes)

    const only = filled.length === 1 && !delta["tool_calls"] && opaqueBytes === 0 ? filled[0] : undefined
    if (only !== plain?.field) this.plain = only && new Envelope(only)
    if (only) this.plain?.learn(data, stringOr(delta[only]))
    if (delta["tool_calls"]) for (const fragment of asList(delta["tool_calls"])) this.addToCall(asObject(fragment))
    this.finishReason = stringOr(choice["finish_reason"]) || this.finishReason
    return undefined
  }

  /** Text, or as Mistral sends it, a list of parts. */
  private addContent(field: TextField, value: unknown): void {
    if (typeof value === "string") return this.addPiece(field, value)
    for (const part of [value].flat()) {
      const { type, text, thinking } = asObject(part)
      if (typeof part === "string" || type === "text") this.addPiece(field, stringOr(text ?? part))
      else if (type === "thinking" && field !== "thinking") this.addContent("thinking", thinking ?? "")
      else if (this.unread.size < 20) this.unread.add(stringOr(type) || field)
    }
  }

  private addPiece(field: TextField, text: string): void {
    if (text === "") return
    this.tally.addText(text)
    if (field === "content" || field === "refusal") {
      this.text += text
      this.onDelta?.({ kind: "text", text })
    } else {
      this.reasoning += text
      this.reasoningField = field
      this.onDelta?.({ kind: "reasoning", text })
    }
  }

  /** Servers repeat or omit ids and indexes, so a fragment continues a call only if neither says otherwise. */
  private addToCall(fragment: JsonObject): void {
    const id = stringOr(fragment["id"])
    const index = numberOr(fragment["index"])
    const { name, arguments: given } = asObject(fragment["function"])
    const input = typeof given === "object" && given !== null ? JSON.stringify(given) : stringOr(given)
    let call = this.calls.findLast(
      (open) => (id === "" || open.id === id) && (index === undefined || (open.index ?? index) === index)
    )
    const startsAnother = call !== undefined && name && input !== "" && parseJson(call.arguments) !== undefined
    if (call === undefined || startsAnother) {
      call = { id, index, name: stringOr(name), arguments: "", bytes: 0, opaque: new OpaqueFields(callFields) }
      this.calls.push(call)
      this.tally.addOverhead(callOverheadBytes + id.length + call.name.length)
    }
    call.name ||= stringOr(name)
    call.arguments += input
    call.bytes = this.tally.addArguments(call.bytes, input)
    this.tally.addOverhead(call.opaque.add(fragment))
  }
}
