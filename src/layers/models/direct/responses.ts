// OpenAI's Responses API, with nothing stored at OpenAI.
import type { JSONObject, LanguageModelV3ToolResultOutput } from "@ai-sdk/provider"
import type { JsonObject } from "../../../services/Message.js"
import type { ToolSpec } from "../../../services/Models.js"
import { asList, asObject, parseJson } from "../../shared/text/json.js"
import { cacheKeyOf } from "../cacheKey.js"
import type { Said } from "../aiSdk/prompt.js"
import { numberOr, stringOr } from "../json.js"
import { type Finish, type Protocol, usageOf } from "./Protocol.js"

const coveredOptions = new Set([
  "instructions",
  "metadata",
  "parallelToolCalls",
  "promptCacheKey",
  "promptCacheRetention",
  "reasoningEffort",
  "reasoningSummary",
  "safetyIdentifier",
  "serviceTier",
  "textVerbosity",
  "user"
])

type Shown = { readonly text: string } | { readonly mediaType: string; readonly data: unknown }

const inputOf = (part: Shown): JsonObject =>
  "text" in part
    ? { type: "input_text", text: part.text }
    : { type: "input_image", image_url: `data:${part.mediaType};base64,${stringOr(part.data)}` }

const resultOf = (output: LanguageModelV3ToolResultOutput): unknown => {
  if (output.type !== "content") return "value" in output ? output.value : ""
  return output.value.filter((part) => part.type === "text" || part.type === "image-data").map(inputOf)
}

interface ReasoningItem extends JsonObject {
  readonly summary: Array<JsonObject>
  encrypted_content?: unknown
}

const assistantItems = ({ content }: Extract<Said, { role: "assistant" }>, reasons: boolean): Array<JsonObject> => {
  const items: Array<JsonObject> = []
  /** One item's summary may have been streamed in several parts. */
  const reasoning = new Map<unknown, ReasoningItem>()
  for (const part of content) {
    const { itemId: id, phase, namespace, async, reasoningEncryptedContent } = part.providerOptions?.["openai"] ?? {}
    if (part.type === "text") {
      // A reasoning model refuses a message's id without the reasoning that came before it.
      const named = (!reasons || reasoning.size > 0) && { id }
      items.push({ role: "assistant", content: [{ type: "output_text", text: part.text }], ...named, phase })
    } else if (part.type === "tool-call") {
      const call = { call_id: part.toolCallId, name: part.toolName, arguments: JSON.stringify(part.input) }
      items.push({ type: "function_call", ...call, async, namespace })
    } else if (part.type === "reasoning") {
      const item = reasoning.get(id) ?? { type: "reasoning", id, summary: [] }
      if (!reasoning.has(id)) items.push(item)
      reasoning.set(id, item)
      item.encrypted_content = reasoningEncryptedContent ?? item.encrypted_content
      if (part.text !== "") item.summary.push({ type: "summary_text", text: part.text })
    }
  }
  return items.filter((item) => item["type"] !== "reasoning" || item["encrypted_content"] !== undefined)
}

const write: Protocol["write"] = (messages, settings) =>
  messages.flatMap((message) => {
    switch (message.role) {
      case "user":
        return { role: "user", content: message.content.map(inputOf) }
      case "assistant":
        return assistantItems(message, asList(settings["include"]).includes("reasoning.encrypted_content"))
      case "tool":
        return message.content
          .filter((part) => part.type === "tool-result")
          .map(({ toolCallId, output }) => ({
            type: "function_call_output",
            call_id: toolCallId,
            output: resultOf(output)
          }))
    }
  })

interface Invocation {
  readonly toolCallId: string
  readonly toolName: string
  readonly input: string
}

/** A model may wrap several calls in one to `parallel`, a tool that it was never given. */
const unwrapped = (call: Invocation, tools: ReadonlyArray<ToolSpec>): ReadonlyArray<Invocation> => {
  const isOffered = (name: string): boolean => tools.some((tool) => tool.name === name)
  if (call.toolName !== "parallel" || isOffered("parallel")) return [call]
  const inner = asList(asObject(parseJson(call.input))["tool_uses"]).map((use, position) => ({
    toolCallId: `${call.toolCallId}_${position}`,
    toolName: stringOr(asObject(use)["recipient_name"]).replace(/^functions\./, ""),
    input: JSON.stringify(asObject(use)["parameters"] ?? {})
  }))
  return inner.length > 0 && inner.every(({ toolName }) => isOffered(toolName)) ? inner : [call]
}

/** What must be handed back with an item. */
const metadataOf = (item: JsonObject): { readonly openai: JSONObject } => {
  const { id, type, phase, namespace, async, encrypted_content: sealed } = item
  return {
    openai: {
      itemId: stringOr(id),
      ...(type === "reasoning" && { reasoningEncryptedContent: stringOr(sealed) || null }),
      ...(typeof phase === "string" && { phase }),
      ...(typeof namespace === "string" && { namespace }),
      ...(typeof async === "boolean" && { async })
    }
  }
}

/** An error inside a stream has no status. These are the ones that its code or type would have had. */
const statuses: ReadonlyArray<readonly [RegExp, number]> = [
  [/rate_limit/, 429],
  [/authentication/, 401],
  [/permission/, 403],
  [/not_found/, 404],
  [/invalid|bad_request/, 400],
  [/overload/, 503]
]

const finishes = new Map<string, Finish["finishReason"]["unified"]>([
  ["max_output_tokens", "length"],
  ["content_filter", "content-filter"]
])

const reader: Protocol["reader"] = (tools, emit) => {
  /** By position in the reply. */
  const callIds = new Map<unknown, string>()
  /** The last part of each reasoning item's summary. */
  const summaries = new Map<string, string>()
  let called = false
  let declined = false

  const open = (item: JsonObject, position: unknown): void => {
    const id = stringOr(item["id"])
    switch (item["type"]) {
      case "message":
        return emit({ type: "text-start", id, providerMetadata: metadataOf(item) })
      case "reasoning":
        return emit({ type: "reasoning-start", id: `${id}:0`, providerMetadata: metadataOf(item) })
      case "function_call":
        callIds.set(position, stringOr(item["call_id"]))
        return emit({ type: "tool-input-start", id: stringOr(item["call_id"]), toolName: stringOr(item["name"]) })
      default:
        return emit({ type: "unreadable", kind: stringOr(item["type"]) })
    }
  }

  const close = (item: JsonObject): void => {
    const id = stringOr(item["id"])
    const providerMetadata = metadataOf(item)
    if (item["type"] === "message") emit({ type: "text-end", id, providerMetadata })
    else if (item["type"] === "reasoning")
      emit({ type: "reasoning-end", id: summaries.get(id) ?? `${id}:0`, providerMetadata })
    else if (item["type"] === "function_call") {
      called = true
      const call = {
        toolCallId: stringOr(item["call_id"]),
        toolName: stringOr(item["name"]),
        input: stringOr(item["arguments"])
      }
      for (const each of unwrapped(call, tools)) emit({ type: "tool-call", ...each, providerMetadata })
    }
  }

  const fail = (error: JsonObject): void => {
    const kind = `${stringOr(error["code"])} ${stringOr(error["type"])}`
    const status = statuses.find(([pattern]) => pattern.test(kind))?.[1]
    emit({ type: "refusal", refusal: { status, body: JSON.stringify({ error }) } })
  }

  const finish = (response: JsonObject, failed: boolean): void => {
    const raw = stringOr(asObject(response["incomplete_details"])["reason"]) || undefined
    const plain = failed ? "error" : declined && !called ? "content-filter" : "stop"
    const usage = asObject(response["usage"])
    const details = asObject(usage["input_tokens_details"])
    const input = numberOr(usage["input_tokens"])
    emit({
      type: "finish",
      finishReason: { unified: finishes.get(raw ?? "") ?? plain, raw },
      usage: usageOf({
        input,
        output: numberOr(usage["output_tokens"]),
        cacheRead: input === undefined ? undefined : (numberOr(details["cached_tokens"]) ?? 0),
        cacheWrite: numberOr(details["cache_write_tokens"])
      })
    })
  }

  return (event) => {
    const id = stringOr(event["item_id"])
    const delta = stringOr(event["delta"])
    switch (event["type"]) {
      case "response.output_text.delta":
        return emit({ type: "text-delta", id, delta })
      case "response.function_call_arguments.delta":
        return emit({ type: "tool-input-delta", id: callIds.get(event["output_index"]) ?? id, delta })
      case "response.reasoning_summary_part.added":
      case "response.reasoning_summary_text.delta": {
        const part = `${id}:${numberOr(event["summary_index"]) ?? 0}`
        summaries.set(id, part)
        return emit({ type: "reasoning-delta", id: part, delta, providerMetadata: { openai: { itemId: id } } })
      }
      case "response.refusal.delta":
      case "response.refusal.done":
        declined = true
        return emit({ type: "text-delta", id, delta })
      case "response.output_item.added":
        return open(asObject(event["item"]), event["output_index"])
      case "response.output_item.done":
        return close(asObject(event["item"]))
      case "response.completed":
      case "response.incomplete":
        return finish(asObject(event["response"]), false)
      case "response.failed": {
        const response = asObject(event["response"])
        return response["error"] ? fail(asObject(response["error"])) : finish(response, true)
      }
      case "error":
        return fail(asObject(event["error"] ?? event))
    }
  }
}

export const responses: Protocol = {
  field: "input",
  covers: (options) =>
    Object.entries(options).every(([name, value]) => (name === "store" ? value === false : coveredOptions.has(name))),
  write,
  fieldsFor: (conversationId, settings) =>
    "prompt_cache_key" in settings ? {} : { prompt_cache_key: cacheKeyOf(conversationId) },
  reader
}
