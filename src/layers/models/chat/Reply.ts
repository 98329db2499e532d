import { type AssistantBlock, type JsonObject, noUsage, type Usage } from "../../../services/Message.js"
import type { ModelDelta, ModelError, ModelReply } from "../../../services/Models.js"
import { asList, asObject, parseJson } from "../../shared/text/json.js"
import type { Target } from "../Endpoint.js"
import { failure, filtered, refused, unfinished } from "../failures.js"
import { numberOr, stringOr } from "../json.js"
import { Envelope } from "./Envelope.js"

export type ReasoningField = "reasoning_content" | "reasoning"

type TextField = ReasoningField | "content" | "refusal"

interface Call {
  readonly id: string
  readonly index: unknown
  name: string
  arguments: string
}

const failedFinishes = ["error", "abort", "aborted", "insufficient_system_resource"]

const toUsage = (usage: JsonObject): Usage => {
  const cached = numberOr(usage["prompt_cache_hit_tokens"] ?? asObject(usage["prompt_tokens_details"])["cached_tokens"])
  return {
    inputTokens: numberOr(usage["prompt_tokens"]) ?? 0,
    outputTokens: numberOr(usage["completion_tokens"]) ?? 0,
    ...(cached !== undefined && { cacheReadTokens: cached })
  }
}

/** Gathers the chunks of one reply. */
export class Reply {
  fromOllama = false
  private text = ""
  private reasoning = ""
  private reasoningField: ReasoningField = "reasoning_content"
  private readonly calls: Array<Call> = []
  private finishReason = ""
  private usage = noUsage
  /** Of the latest chunk, if all that it brought was text or reasoning. */
  private plain: Envelope<TextField> | undefined

  constructor(
    private readonly target: Target,
    private readonly onDelta: ((delta: ModelDelta) => void) | undefined
  ) {}

  get finished(): boolean {
    return this.finishReason !== ""
  }

  /** Takes one chunk, or a whole completion. Gives an error if it spoils the reply. */
  add(data: string): ModelError | undefined {
    const { plain } = this
    const piece = plain?.open(data)
    if (plain !== undefined && piece !== undefined) return void this.addPiece(plain.field, piece)

    const parsed = parseJson(data)
    if (parsed === undefined) return failure(this.target, "connection", `the stream holds broken JSON: ${data}`)
    const chunk = asObject(parsed)
    if (chunk["error"] || chunk["object"] === "error") return refused(this.target, { body: data })
    if (chunk["usage"]) this.usage = toUsage(asObject(chunk["usage"]))
    if (chunk["system_fingerprint"] === "fp_ollama") this.fromOllama = true

    const choice = asObject(asList(chunk["choices"])[0])
    const delta = asObject(choice["delta"] ?? choice["message"])
    const thought = delta["reasoning_content"] ? "reasoning_content" : "reasoning"
    const fields = [thought, delta["content"] ? "content" : "refusal"] as const
    const filled = fields.filter((field) => stringOr(delta[field]) !== "")
    for (const field of filled) this.addPiece(field, stringOr(delta[field]))
    const only = filled.length === 1 && !delta["tool_calls"] ? filled[0] : undefined
    if (only !== plain?.field) this.plain = only && new Envelope(only)
    if (only) this.plain?.learn(data, stringOr(delta[only]))
    if (delta["tool_calls"]) for (const fragment of asList(delta["tool_calls"])) this.addToCall(asObject(fragment))
    this.finishReason = stringOr(choice["finish_reason"]) || this.finishReason
    return undefined
  }

  result(): ModelReply | ModelError {
    const { target, finishReason } = this
    if (!this.finished) return unfinished(target)
    if (failedFinishes.includes(finishReason)) return failure(target, "busy", `the reply ended with "${finishReason}"`)
    if (finishReason === "content_filter") return filtered(target)

    const content: Array<AssistantBlock> = []
    if (this.reasoning !== "") {
      const providerMetadata = { chatCompletions: { model: target.name, field: this.reasoningField } }
      content.push({ type: "reasoning", text: this.reasoning, providerMetadata })
    }
    if (this.text !== "") content.push({ type: "text", text: this.text })
    for (const { id, name, arguments: input } of this.calls) {
      content.push({ type: "tool-call", id, name, arguments: input.trim() === "" ? "{}" : input })
    }
    return { content, finish: finishReason === "length" ? "length" : "stop", usage: this.usage }
  }

  private addPiece(field: TextField, text: string): void {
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
    const call = this.calls.findLast(
      (open) => (id === "" || open.id === id) && (index === undefined || (open.index ?? index) === index)
    )
    const startsAnother = call !== undefined && name && input !== "" && parseJson(call.arguments) !== undefined
    if (call === undefined || startsAnother) this.calls.push({ id, index, name: stringOr(name), arguments: input })
    else {
      call.name ||= stringOr(name)
      call.arguments += input
    }
  }
}
