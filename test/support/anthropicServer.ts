// A Messages API server that refuses what Anthropic's does.
import {
  argumentsOf,
  type Body,
  halves,
  type Part,
  type Protocol,
  type Script,
  serveModel,
  sse,
  status,
  toolFault
} from "./modelServer.js"

export const anthropicError = (type: string, message: string) => ({ type: "error", error: { type, message } })

const signatureOf = (thinking: string) => Buffer.from(`signed ${thinking}`).toString("base64")

const blockFault = (block: Body, role: string): string | undefined => {
  const allowed = role === "user" ? ["text", "image", "tool_result"] : ["text", "thinking", "tool_use"]
  if (!allowed.includes(block.type)) return `a ${block.type} block in a message of the ${role}`
  switch (block.type) {
    case "text":
      return block.text.trim() === "" ? "a blank text block" : undefined
    case "thinking":
      if (block.cache_control) return "a cache marker on thinking"
      return block.signature === signatureOf(block.thinking) ? undefined : "an invalid signature"
    case "image":
      return block.source.type === "base64" && /^image\/(png|jpeg|gif|webp)$/.test(block.source.media_type)
        ? undefined
        : "an invalid source"
    case "tool_use":
      if (!/^[\w-]+$/.test(block.id)) return `invalid id ${block.id}`
      return block.input?.constructor === Object ? undefined : "input must be an object"
    default:
      if (block.is_error && !block.content?.length) return "an error result with no content"
      return Array.isArray(block.content)
        ? block.content.map((b: Body) => blockFault(b, role)).find(Boolean)
        : undefined
  }
}

const fault: Protocol["fault"] = (body, headers) => {
  if (!headers["anthropic-version"]) return "anthropic-version is required"
  if (!body.model || !(body.max_tokens > 0) || body.stream !== true) return "model, max_tokens and stream are required"
  if (body.messages[0]?.role !== "user" || body.messages.at(-1).role !== "user") return "the user must start and end"
  if (body.system?.some((block: Body) => block.text.trim() === "")) return "a blank system block"
  if (JSON.stringify(body).split('"cache_control":').length > 5) return "more than four cache markers"
  const used = new Set()
  let asked: Array<string> = []
  for (const { role, content } of body.messages) {
    if (!["user", "assistant"].includes(role) || content.length === 0) return `an empty or unknown ${role} message`
    const inBlocks = content.map((block: Body) => blockFault(block, role)).find(Boolean)
    if (inBlocks) return inBlocks
    if (content.at(-1).type === "thinking") return "a message ends with thinking"
    const leading = content.slice(0, asked.length).map((block: Body) => block.tool_use_id)
    if (!asked.every((id) => leading.includes(id))) return "the results of a step must open the next message"
    if (content.slice(asked.length).some((block: Body) => block.tool_use_id)) return "a tool result answers no call"
    asked = content.flatMap((block: Body) => (block.type === "tool_use" ? [block.id] : []))
    if (used.size + asked.length > asked.reduce((ids, id) => ids.add(id), used).size) return "a repeated call id"
  }
  return toolFault((body.tools ?? []).map(({ name, input_schema }: Body) => ({ name, parameters: input_schema })))
}

const blockOf = (part: Part): [start: object, ...deltas: Array<object>] => {
  if (typeof part === "string") {
    return [{ type: "text", text: "" }, ...halves(part).map((text) => ({ type: "text_delta", text }))]
  }
  if ("reasoning" in part) {
    return [
      { type: "thinking", thinking: "" },
      { type: "thinking_delta", thinking: part.reasoning },
      { type: "signature_delta", signature: signatureOf(part.reasoning) }
    ]
  }
  return [
    { type: "tool_use", id: part.id ?? `toolu_${crypto.randomUUID()}`, name: part.tool, input: {} },
    ...halves(argumentsOf(part)).map((partial_json) => ({ type: "input_json_delta", partial_json }))
  ]
}

/** The last two events end the reply. */
export const anthropicEvents = (parts: Array<Part>, stopReason?: string) => {
  const usage = { input_tokens: 10, cache_read_input_tokens: 70, cache_creation_input_tokens: 20, output_tokens: 1 }
  const calls = parts.some((part) => typeof part === "object" && "tool" in part)
  return [
    { type: "message_start", message: { id: "msg_1", model: "claude", role: "assistant", content: [], usage } },
    { type: "ping" },
    ...parts
      .map(blockOf)
      .flatMap(([content_block, ...deltas], index) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index }
      ]),
    {
      type: "message_delta",
      delta: { stop_reason: stopReason ?? (calls ? "tool_use" : "end_turn") },
      usage: { output_tokens: 5 }
    },
    { type: "message_stop" }
  ]
}

export const anthropicServer = (script: Script = [], { apiKey }: { apiKey?: string } = {}) =>
  serveModel(
    {
      path: "/v1/messages",
      fault,
      intercept: (_, headers) =>
        apiKey === undefined || headers["x-api-key"] === apiKey
          ? undefined
          : status(401, anthropicError("authentication_error", "invalid x-api-key")),
      stream: (parts) => anthropicEvents(parts).map(sse).join("")
    },
    script
  )
