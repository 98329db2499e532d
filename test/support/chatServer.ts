// A Chat Completions server that refuses whatever DeepSeek, vLLM, llama.cpp or Ollama would, and on request a gateway.
import { type Gateway, gateways } from "./gateways.js"
import {
  argumentsOf,
  type Body,
  halves,
  isJsonObject,
  type Part,
  type Protocol,
  type Script,
  serveModel,
  sse,
  status,
  toolFault
} from "./modelServer.js"

export interface ChatServerOptions {
  /** In tokens of four bytes. A longer prompt gets llama.cpp's overflow error. */
  contextWindow?: number
  /** Whether `/props` tells the window, as llama.cpp does. It does by default. */
  tellsWindow?: boolean
  apiKey?: string
  /** With `false`, an image gets llama.cpp's 500. */
  images?: boolean
  /** `deepseek` demands `reasoning_content` on every assistant message; `ollama` streams `reasoning`. For the others, see `gateways`. */
  dialect?: "deepseek" | "ollama" | keyof typeof gateways
  maxBytes?: number
  routes?: Protocol["routes"]
}

export const chunk = (delta: object, finish_reason: string | null = null) => ({
  object: "chat.completion.chunk",
  choices: [{ index: 0, delta, finish_reason }]
})

export const textOfMessage = ({ content }: Body): string =>
  typeof content === "string" ? content : (content ?? []).map((part: Body) => part.text ?? "").join("\n")

export const promptTokens = ({ messages, tools = [] }: Body) =>
  Math.ceil(Buffer.byteLength(JSON.stringify([messages, tools])) / 4)

const gatewayOf = ({ dialect = "" }: ChatServerOptions): Gateway => gateways[dialect] ?? {}

const messageFault = (message: Body, position: number, { dialect }: ChatServerOptions) => {
  if (!["system", "user", "assistant", "tool"].includes(message.role)) return `unknown role ${message.role}`
  if (message.role === "system" && position > 0) return "a system message that is not first"
  const mayHaveParts = message.role === "user" || (message.role === "assistant" && dialect === "mistral")
  if (!mayHaveParts && typeof message.content !== "string") return `${message.role} content must be text`
  if (message.role !== "assistant") return undefined
  if (message.content === "" && !message.tool_calls?.length) return "an empty assistant message"
  if (dialect === "deepseek" && typeof message.reasoning_content !== "string") return "reasoning_content is missing"
  if (message.tool_calls?.some((call: Body) => !isJsonObject(call.function.arguments))) return "broken arguments"
}

const faultOf = (body: Body, options: ChatServerOptions) => {
  if (!body.model || body.stream !== true || !body.messages?.length) return "model, stream and messages are required"
  if (body.tools?.length === 0) return "an empty list of tools"
  const used = new Set()
  const unanswered = new Set()
  for (const [position, message] of body.messages.entries()) {
    const fault = messageFault(message, position, options)
    if (fault !== undefined) return fault
    if (message.role === "tool" && !unanswered.delete(message.tool_call_id)) return "a tool result answers no call"
    if (message.role !== "tool" && unanswered.size > 0) return "a tool call is not followed by its result"
    for (const { id } of message.tool_calls ?? []) {
      if (!id || used.has(id)) return "a missing or repeated call id"
      used.add(id)
      unanswered.add(id)
    }
  }
  if (unanswered.size > 0) return "a tool call is not followed by its result"
  if (body.messages.at(-1).role === "assistant") return "the last message is the assistant's"
  return toolFault((body.tools ?? []).map((tool: Body) => tool.function)) ?? gatewayOf(options).fault?.(body)
}

export const chatServer = (script: Script = [], options: ChatServerOptions = {}) => {
  const { contextWindow = Infinity, tellsWindow = true, apiKey, images = true, dialect } = options
  const { refusal, rewrite = (deltas) => deltas, usage: moreUsage } = gatewayOf(options)
  let calls = 0

  const intercept: Protocol["intercept"] = (body, { authorization }) => {
    const refuse = (code: number, type: string, message: string) => status(code, { error: { code, message, type } })
    if (apiKey !== undefined && authorization !== `Bearer ${apiKey}`) {
      return refuse(401, "authentication_error", "Invalid API Key")
    }
    if (!images && JSON.stringify(body.messages).includes('"type":"image_url"')) {
      return refuse(500, "server_error", "image input is not supported")
    }
    if (promptTokens(body) <= contextWindow) return undefined
    const message = `request (${promptTokens(body)} tokens) exceeds the available context size (${contextWindow} tokens)`
    return refuse(400, "exceed_context_size_error", message)
  }

  const stream = (parts: Array<Part>, body: Body) => {
    let index = 0
    const deltas = parts.flatMap((part): Array<object> => {
      if (typeof part === "string") return halves(part).map((content) => ({ content }))
      if ("reasoning" in part) return [{ [dialect === "ollama" ? "reasoning" : "reasoning_content"]: part.reasoning }]
      const [start, rest] = halves(argumentsOf(part))
      const id = part.id ?? `call_${++calls}`
      return [
        { tool_calls: [{ index, id, type: "function", function: { name: part.tool, arguments: start } }] },
        { tool_calls: [{ index: index++, function: { arguments: rest } }] }
      ]
    })
    const usage = { prompt_tokens: promptTokens(body), completion_tokens: 5, ...moreUsage?.(promptTokens(body), body) }
    const chunks = [
      ...rewrite(deltas).map((delta) => chunk(delta)),
      chunk({}, index > 0 ? "tool_calls" : "stop"),
      ...(body.stream_options?.include_usage ? [{ choices: [], usage }] : [])
    ]
    const fingerprint = dialect === "ollama" && { system_fingerprint: "fp_ollama" }
    return `${chunks.map((each) => sse({ ...each, ...fingerprint })).join("")}data: [DONE]\n\n`
  }

  const props = () => status(200, { default_generation_settings: { n_ctx: contextWindow } })
  const routes = { ...(tellsWindow && contextWindow < Infinity && { "/props": props }), ...options.routes }
  const fault = (body: Body) => faultOf(body, options)
  return serveModel(
    { path: "/v1/chat/completions", fault, refusal, intercept, stream, routes, maxBytes: options.maxBytes },
    script
  )
}
