// Anthropic's Messages API.
import type { LanguageModelV3ToolResultOutput } from "@ai-sdk/provider"
import type { JsonObject } from "../../../services/Message.js"
import { asList, asObject } from "../../shared/text/json.js"
import type { Said } from "../aiSdk/prompt.js"
import { numberOr, stringOr } from "../json.js"
import { type Finish, type Protocol, usageOf } from "./Protocol.js"

const coveredOptions = new Set([
  "anthropicBeta",
  "disableParallelToolUse",
  "effort",
  "inferenceGeo",
  "metadata",
  "speed",
  "taskBudget",
  "thinking",
  "toolStreaming"
])

const image = ({ mediaType, data }: { readonly mediaType: string; readonly data: unknown }): JsonObject => ({
  type: "image",
  source: { type: "base64", media_type: mediaType, data }
})

const resultOf = (output: LanguageModelV3ToolResultOutput): unknown => {
  if (output.type !== "content") return "value" in output ? output.value : ""
  return output.value.map((part) => (part.type === "image-data" ? image(part) : part))
}

const blockOf = (part: Said["content"][number]): JsonObject | undefined => {
  const { signature, redactedData, caller } = part.providerOptions?.["anthropic"] ?? {}
  switch (part.type) {
    case "text":
      return { type: "text", text: part.text }
    case "file":
      return image(part)
    case "reasoning":
      if (typeof signature === "string") return { type: "thinking", thinking: part.text, signature }
      return typeof redactedData === "string" ? { type: "redacted_thinking", data: redactedData } : undefined
    case "tool-call": {
      const direct = asObject(caller)["type"] === "direct" && { caller }
      return { type: "tool_use", id: part.toolCallId, name: part.toolName, input: part.input, ...direct }
    }
    case "tool-result": {
      const failed = part.output.type === "error-text" && { is_error: true }
      return { type: "tool_result", tool_use_id: part.toolCallId, content: resultOf(part.output), ...failed }
    }
    case "tool-approval-response":
      return undefined
  }
}

const isThinking = ({ type }: JsonObject): boolean => type === "thinking" || type === "redacted_thinking"

const blocksOf = ({ content, providerOptions }: Said): Array<JsonObject> => {
  const marker = providerOptions?.["anthropic"]?.["cacheControl"]
  return content.flatMap((part, position): Array<JsonObject> => {
    const block = blockOf(part)
    if (block === undefined) return []
    const isMarked = marker !== undefined && position === content.length - 1 && !isThinking(block)
    return [isMarked ? { ...block, cache_control: marker } : block]
  })
}

/** Claude wants its calls after its text. No call moves past a thinking block, whose signature covers its position. */
const withCallsLast = (blocks: ReadonlyArray<JsonObject>): Array<JsonObject> => {
  const ordered: Array<JsonObject> = []
  const calls: Array<JsonObject> = []
  for (const block of blocks) {
    if (isThinking(block)) ordered.push(...calls.splice(0))
    ;(block["type"] === "tool_use" ? calls : ordered).push(block)
  }
  return [...ordered, ...calls]
}

/** The two sides take turns, so messages in a row from one side become one. */
const write: Protocol["write"] = (messages) => {
  const turns: Array<{ readonly role: string; readonly content: Array<JsonObject> }> = []
  for (const message of messages) {
    const role = message.role === "assistant" ? "assistant" : "user"
    const last = turns.at(-1)
    if (last?.role === role) last.content.push(...blocksOf(message))
    else turns.push({ role, content: blocksOf(message) })
  }
  return turns.map(({ role, content }) => ({ role, content: withCallsLast(content) }))
}

const finishes = new Map<string, Finish["finishReason"]["unified"]>([
  ["refusal", "content-filter"],
  ["max_tokens", "length"]
])

interface OpenCall {
  readonly block: JsonObject
  input: string
}

const reader: Protocol["reader"] = (_, emit) => {
  const calls = new Map<string, OpenCall>()
  const counts = new Map<string, number>()
  let started: JsonObject | undefined
  let ending: JsonObject = {}

  const count = (usage: unknown): void => {
    for (const [name, value] of Object.entries(asObject(usage))) if (typeof value === "number") counts.set(name, value)
  }

  const open = (id: string, block: JsonObject): void => {
    switch (block["type"]) {
      case "text":
        return emit({ type: "text-delta", id, delta: stringOr(block["text"]) })
      case "thinking":
        return emit({ type: "reasoning-delta", id, delta: stringOr(block["thinking"]) })
      case "redacted_thinking":
        return emit({
          type: "reasoning-start",
          id,
          providerMetadata: { anthropic: { redactedData: stringOr(block["data"]) } }
        })
      case "tool_use":
        calls.set(id, { block, input: "" })
        return emit({ type: "tool-input-start", id: stringOr(block["id"]), toolName: stringOr(block["name"]) })
      default:
        return emit({ type: "unreadable", kind: stringOr(block["type"]) })
    }
  }

  const extend = (id: string, delta: JsonObject): void => {
    switch (delta["type"]) {
      case "text_delta":
        return emit({ type: "text-delta", id, delta: stringOr(delta["text"]) })
      case "thinking_delta":
        return emit({ type: "reasoning-delta", id, delta: stringOr(delta["thinking"]) })
      case "signature_delta":
        return emit({
          type: "reasoning-end",
          id,
          providerMetadata: { anthropic: { signature: stringOr(delta["signature"]) } }
        })
      case "input_json_delta": {
        const call = calls.get(id)
        const piece = stringOr(delta["partial_json"])
        if (call === undefined || piece === "") return
        call.input += piece
        return emit({ type: "tool-input-delta", id: stringOr(call.block["id"]), delta: piece })
      }
    }
  }

  const close = (id: string): void => {
    const call = calls.get(id)
    if (call === undefined) return
    calls.delete(id)
    const { block, input } = call
    emit({
      type: "tool-call",
      toolCallId: stringOr(block["id"]),
      toolName: stringOr(block["name"]),
      // Some gateways give the arguments whole, at the block's start.
      input: input || JSON.stringify(asObject(block["input"])),
      ...(asObject(block["caller"])["type"] === "direct" && {
        providerMetadata: { anthropic: { caller: { type: "direct" } } }
      })
    })
  }

  const begin = (event: JsonObject): void => {
    const message = asObject(event["message"])
    if (started !== undefined) {
      // A gateway that starts again in mid-stream would join two replies into one.
      if (started["id"] !== message["id"])
        emit({ type: "refusal", refusal: { body: "a second reply began inside the first" } })
      return
    }
    started = ending = message
    count(message["usage"])
    emit({ type: "raw", rawValue: event })
    for (const [position, block] of asList(message["content"]).map(asObject).entries()) {
      if (block["type"] !== "tool_use") continue
      open(`whole ${position}`, block)
      close(`whole ${position}`)
    }
  }

  const finish = (): void => {
    const raw = stringOr(ending["stop_reason"]) || undefined
    const { category, explanation } = asObject(ending["stop_details"])
    const cacheRead = counts.get("cache_read_input_tokens") ?? 0
    const cacheWrite = counts.get("cache_creation_input_tokens") ?? 0
    const input = (counts.get("input_tokens") ?? 0) + cacheRead + cacheWrite
    emit({
      type: "finish",
      finishReason: { unified: finishes.get(raw ?? "") ?? "other", raw },
      usage: usageOf({ input, output: counts.get("output_tokens") ?? 0, cacheRead, cacheWrite }),
      providerMetadata: {
        anthropic: { stopDetails: { category: stringOr(category), explanation: stringOr(explanation) } }
      }
    })
  }

  return (event) => {
    const id = String(numberOr(event["index"]))
    switch (event["type"]) {
      case "content_block_delta":
        return extend(id, asObject(event["delta"]))
      case "content_block_start":
        return open(id, asObject(event["content_block"]))
      case "content_block_stop":
        return close(id)
      case "message_start":
        return begin(event)
      case "message_delta":
        ending = asObject(event["delta"])
        return count(event["usage"])
      case "message_stop":
        return finish()
      case "ping":
        return emit({ type: "ping" })
      case "error": {
        const status = asObject(event["error"])["type"] === "overloaded_error" ? 529 : undefined
        return emit({ type: "refusal", refusal: { status, body: JSON.stringify(event) } })
      }
    }
  }
}

export const messages: Protocol = {
  field: "messages",
  covers: (options) => Object.keys(options).every((name) => coveredOptions.has(name)),
  write,
  reader
}
