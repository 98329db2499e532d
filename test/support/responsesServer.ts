// A Responses API server that refuses what OpenAI's does when nothing is stored.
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

export const openaiError = (type: string, code: string, message: string) => ({
  error: { type, code, message, param: null }
})

const partsFault = (content: Body, allowed: Array<string>) => {
  for (const part of typeof content === "string" ? [] : content) {
    if (!allowed.includes(part.type)) return `${part.type} is not allowed here`
    if (part.type === "input_image" && !/^data:image\/\w+;base64,./.test(part.image_url)) return "an invalid data URL"
  }
}

const itemFault = (item: Body, next: Body) => {
  const shown = ["input_text", "input_image"]
  switch (item.type ?? "message") {
    case "message":
      if (item.content.length === 0) return "an empty message"
      return partsFault(item.content, item.role === "assistant" ? ["output_text"] : shown)
    case "reasoning":
      if (!item.encrypted_content?.startsWith("sealed ")) return "reasoning without its encrypted content"
      if (!Array.isArray(item.summary)) return "reasoning without a summary"
      return ["reasoning", "function_call"].includes(next?.type) || next?.role === "assistant"
        ? undefined
        : "reasoning without its following item"
    case "function_call":
      if (item.call_id.length > 64) return "a call id over 64 characters"
      return isJsonObject(item.arguments) ? undefined : "broken arguments"
    case "function_call_output":
      return partsFault(item.output, shown)
    default:
      return `${item.type} cannot be used, since nothing is stored`
  }
}

const fault: Protocol["fault"] = (body) => {
  if (!body.model || body.stream !== true || !body.input?.length) return "model, stream and input are required"
  if (body.store !== false) return "this account may store nothing"
  const used = new Set()
  const unanswered = new Set()
  for (const [position, item] of body.input.entries()) {
    const inItem = itemFault(item, body.input[position + 1])
    if (inItem) return inItem
    if (item.type === "function_call_output" && !unanswered.delete(item.call_id)) return "an output answers no call"
    if (item.type !== "function_call") continue
    if (used.has(item.call_id)) return "a repeated call id"
    used.add(item.call_id)
    unanswered.add(item.call_id)
  }
  if (unanswered.size > 0) return "a call has no output"
  if (body.tools?.some((tool: Body) => tool.strict !== false)) return "strict tools may have no optional parameter"
  return toolFault(body.tools ?? [])
}

const itemEvents = (part: Part, output_index: number, encrypts: boolean) => {
  const id = crypto.randomUUID()
  const at = { item_id: id, output_index }
  const item = (added: object, middle: Array<object>, done: object) => [
    { type: "response.output_item.added", output_index, item: { id, ...added } },
    ...middle.map((event) => ({ ...event, ...at })),
    { type: "response.output_item.done", output_index, item: { id, ...added, status: "completed", ...done } }
  ]
  const deltas = (type: string, text: string) =>
    halves(text).map((delta) => ({ type: `response.${type}.delta`, delta, summary_index: 0 }))
  const summary = (stage: string) => ({ type: `response.reasoning_summary_part.${stage}`, summary_index: 0 })

  if (typeof part === "string") return item({ type: "message", role: "assistant" }, deltas("output_text", part), {})
  if ("reasoning" in part) {
    const middle = [summary("added"), ...deltas("reasoning_summary_text", part.reasoning), summary("done")]
    return item({ type: "reasoning" }, middle, { encrypted_content: encrypts ? `sealed ${part.reasoning}` : null })
  }
  const call = { type: "function_call", call_id: part.id ?? `call_${id}`, name: part.tool, arguments: "" }
  return item(call, deltas("function_call_arguments", argumentsOf(part)), { arguments: argumentsOf(part) })
}

/** The last event ends the reply. */
export const responsesEvents = (parts: Array<Part>, { encrypts = true, incomplete = "" } = {}) => [
  { type: "response.created", response: { id: "resp_1", created_at: 1, model: "gpt" } },
  ...parts.flatMap((part, index) => itemEvents(part, index, encrypts)),
  {
    type: incomplete ? "response.incomplete" : "response.completed",
    response: {
      incomplete_details: incomplete ? { reason: incomplete } : null,
      usage: { input_tokens: 100, input_tokens_details: { cached_tokens: 70 }, output_tokens: 5 }
    }
  }
]

export const responsesServer = (script: Script = [], { apiKey }: { apiKey?: string } = {}) =>
  serveModel(
    {
      path: "/v1/responses",
      fault,
      intercept: (_, { authorization }) =>
        apiKey === undefined || authorization === `Bearer ${apiKey}`
          ? undefined
          : status(401, openaiError("invalid_request_error", "invalid_api_key", `Incorrect key: ${authorization}`)),
      stream: (parts, { include = [] }) =>
        responsesEvents(parts, { encrypts: include.includes("reasoning.encrypted_content") })
          .map(sse)
          .join("")
    },
    script
  )
