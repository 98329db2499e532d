// A Messages API server that refuses what Anthropic's does.
import { createHash } from "node:crypto"
import { crc32 } from "node:zlib"
import {
  argumentsOf,
  type Body,
  halves,
  type Part,
  type Script,
  serveModel,
  sse,
  status,
  toolFault
} from "./modelServer.js"

export const anthropicError = (type: string, message: string) => ({ type: "error", error: { type, message } })

const digest = (value: unknown) =>
  createHash("sha256")
    .update(JSON.stringify(value, (key, each) => (key === "cache_control" ? undefined : each)))
    .digest("hex")

const signatureOf = (thinking: string, prefix = "") => `${digest(thinking)}.${prefix}`

const isThinking = (block: Body) => block.type === "thinking"

/** From 5.5 on. A platform's request names no model, and is taken for a current one. */
const bindsThinking = ({ model }: Body) => model === undefined || /-5-[5-9]/.test(model)

/** What a block of thinking is bound to: the prompt, the tools and the messages before it. */
const prefixOf = ({ system, tools, messages }: Body, length = messages.length) =>
  digest([
    system,
    tools,
    messages.slice(0, length).map(({ content }: Body) => content.filter((b: Body) => !isThinking(b)))
  ])

/** The positions of the messages whose thinking no longer has the prefix that it was signed with. */
export const staleThinking = (body: Body): Array<number> =>
  body.messages.flatMap(({ content }: Body, position: number) =>
    content.some((block: Body) => isThinking(block) && block.signature.split(".")[1] !== prefixOf(body, position))
      ? [position]
      : []
  )

export interface AnthropicOptions {
  apiKey?: string
  /** The key spans workspaces, so a request has to name this one. */
  workspace?: string
  /** As a gateway might treat `block_binding`. */
  binding?: "ignored" | "refused"
  /** Its route, which names the model in place of the body. */
  platform?: { name: "bedrock" | "vertex"; path: string }
}

const bindingFault = (body: Body, betas: string, { binding }: AnthropicOptions) => {
  const asked = body.thinking?.block_binding
  if (asked && (binding === "refused" || !betas.includes("thinking-binding-controls-2026-08-01"))) {
    return "thinking.adaptive.block_binding: Extra inputs are not permitted"
  }
  if (!bindsThinking(body) || (asked?.prefix_mismatch_behavior === "drop_block" && binding !== "ignored"))
    return undefined
  const [stale] = staleThinking(body)
  return stale === undefined
    ? undefined
    : `messages.${stale}.content.0: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation. ` +
        'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
}

const imageFault = ({ type, media_type, data }: Body) => {
  if (type !== "base64" || !/^image\/(png|jpeg|gif|webp)$/.test(media_type)) return "an invalid source"
  if (data.length > 5 * 1024 * 1024) return "image exceeds 5 MB maximum"
  const start = Buffer.from(data.slice(0, 32), "base64")
  const isPng = start.includes("PNG")
  if (isPng !== (media_type === "image/png")) return "image does not match the provided media type"
  return isPng && Math.max(start.readUInt32BE(16), start.readUInt32BE(20)) > 8000
    ? "image dimensions exceed 8000 pixels"
    : undefined
}

const blockFault = (block: Body, role: string): string | undefined => {
  const allowed = role === "user" ? ["text", "image", "tool_result"] : ["text", "thinking", "tool_use"]
  if (!allowed.includes(block.type)) return `a ${block.type} block in a message of the ${role}`
  switch (block.type) {
    case "text":
      return block.text.trim() === "" ? "a blank text block" : undefined
    case "thinking":
      if (block.cache_control) return "a cache marker on thinking"
      return block.signature.startsWith(signatureOf(block.thinking)) ? undefined : "an invalid signature"
    case "image":
      return imageFault(block.source)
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

const faultOf = (body: Body, headers: Body, options: AnthropicOptions) => {
  const { platform, workspace } = options
  if (!(platform ? body.anthropic_version : headers["anthropic-version"])) return "anthropic-version is required"
  if (!(body.max_tokens > 0) || !(platform || (body.model && body.stream)))
    return "model, max_tokens and stream are required"
  if (headers["anthropic-workspace-id"] !== workspace) return "anthropic-workspace-id is required for this key"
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
  const tools = (body.tools ?? []).map(({ name, input_schema }: Body) => ({ name, parameters: input_schema }))
  return toolFault(tools) ?? bindingFault(body, String(body.anthropic_beta ?? headers["anthropic-beta"]), options)
}

const blockOf = (part: Part, prefix: string): [start: object, ...deltas: Array<object>] => {
  if (typeof part === "string") {
    return [{ type: "text", text: "" }, ...halves(part).map((text) => ({ type: "text_delta", text }))]
  }
  if ("reasoning" in part) {
    return [
      { type: "thinking", thinking: "" },
      { type: "thinking_delta", thinking: part.reasoning },
      { type: "signature_delta", signature: signatureOf(part.reasoning, prefix) }
    ]
  }
  return [
    { type: "tool_use", id: part.id ?? `toolu_${crypto.randomUUID()}`, name: part.tool, input: {} },
    ...halves(argumentsOf(part)).map((partial_json) => ({ type: "input_json_delta", partial_json }))
  ]
}

/** The last two events end the reply. */
export const anthropicEvents = (parts: Array<Part>, stopReason?: string, prefix = "") => {
  const usage = { input_tokens: 10, cache_read_input_tokens: 70, cache_creation_input_tokens: 20, output_tokens: 1 }
  const calls = parts.some((part) => typeof part === "object" && "tool" in part)
  return [
    { type: "message_start", message: { id: "msg_1", model: "claude", role: "assistant", content: [], usage } },
    { type: "ping" },
    ...parts
      .map((part) => blockOf(part, prefix))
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

/** A current model thinks before every reply, and shows its thinking only if it is asked to. */
const withThinking = (parts: Array<Part>, body: Body): Array<Part> => {
  if (!bindsThinking(body)) return parts
  const isReasoning = (part: Part) => typeof part === "object" && "reasoning" in part
  const shown = body.thinking?.display === "summarized"
  const all = parts.some(isReasoning) ? parts : [{ reasoning: "Thinking." }, ...parts]
  return all.map((part) => (isReasoning(part) && !shown ? { reasoning: "" } : part))
}

/** One event in AWS's binary framing. */
const bedrockFrame = (event: object) => {
  const number = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex")
  const header = (name: string, value: string) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)])
  const headers = Buffer.concat([header(":event-type", "chunk"), header(":message-type", "event")])
  const payload = Buffer.from(JSON.stringify({ bytes: Buffer.from(JSON.stringify(event)).toString("base64") }))
  const prelude = Buffer.concat([number(16 + headers.length + payload.length), number(headers.length)])
  const message = Buffer.concat([prelude, number(crc32(prelude)), headers, payload])
  return Buffer.concat([message, number(crc32(message))])
}

export const anthropicServer = (script: Script = [], options: AnthropicOptions = {}) =>
  serveModel(
    {
      path: options.platform?.path ?? "/v1/messages",
      maxBytes: 32e6,
      contentType: options.platform?.name === "bedrock" ? "application/vnd.amazon.eventstream" : undefined,
      fault: (body, headers) => faultOf(body, headers, options),
      intercept: (_, headers) =>
        options.apiKey === undefined || headers["x-api-key"] === options.apiKey
          ? undefined
          : status(401, anthropicError("authentication_error", "invalid x-api-key")),
      stream: (parts, body) => {
        const all = anthropicEvents(withThinking(parts, body), undefined, prefixOf(body))
        return options.platform?.name === "bedrock" ? Buffer.concat(all.map(bedrockFrame)) : all.map(sse).join("")
      }
    },
    script
  )
