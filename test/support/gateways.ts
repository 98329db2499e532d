// What sets some Chat Completions services apart, for `chatServer`.
import type { Body } from "./modelServer.js"

export interface Gateway {
  /** Why it would answer 400, if it would. */
  fault?: (body: Body) => string | undefined
  refusal?: (fault: string) => unknown
  /** Turns a plain server's deltas into its own. */
  rewrite?: (deltas: Array<Body>) => Array<Body>
  usage?: (promptTokens: number, body: Body) => object
}

const replies = ({ messages }: Body): Array<Body> => messages.filter(({ role }: Body) => role === "assistant")

const gemini: Gateway = {
  fault: ({ messages }) => {
    // Only the running turn's calls are checked, and of each step only the first.
    const turn = messages.slice(messages.findLastIndex(({ role }: Body) => role === "user"))
    for (const { id, extra_content } of turn.flatMap(({ tool_calls = [] }: Body) => tool_calls.slice(0, 1))) {
      const signature = extra_content?.google?.thought_signature
      if (signature === undefined) return "Function call is missing a thought_signature in functionCall parts."
      if (![`signed ${id}`, "skip_thought_signature_validator"].includes(signature))
        return "Corrupted thought signature."
    }
  },
  refusal: (message) => [{ error: { code: 400, message, status: "INVALID_ARGUMENT" } }],
  rewrite: (deltas) =>
    deltas.map((delta) => {
      const [call] = delta.tool_calls ?? []
      const extra_content = { google: { thought_signature: `signed ${call?.id}` } }
      return call?.id && call.index === 0 ? { tool_calls: [{ ...call, extra_content }] } : delta
    }),
  // Twenty tokens of thinking.
  usage: (promptTokens) => ({ total_tokens: promptTokens + 25 })
}

const detail = { type: "reasoning.text", format: "anthropic-claude-v1", index: 0 }

/** With Claude behind it. */
const openrouter: Gateway = {
  fault: (body) => {
    for (const { tool_calls, reasoning_details: details = [] } of replies(body)) {
      if (tool_calls && details.length === 0) return "An assistant message must start with a thinking block."
      if (details.some(({ text, signature }: Body) => signature !== `signed ${text}`))
        return "A modified thinking block."
    }
  },
  refusal: (message) => {
    const raw = JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } })
    return { error: { code: 400, message: "Provider returned error", metadata: { raw, provider_name: "Anthropic" } } }
  },
  rewrite: (deltas) => [
    ...["Let me ", "think."].map((text) => ({
      content: "",
      reasoning: text,
      reasoning_details: [{ ...detail, text }]
    })),
    { reasoning: null, reasoning_details: [{ ...detail, signature: "signed Let me think." }] },
    ...deltas.map((delta) => ({ ...delta, reasoning_details: [] }))
  ],
  usage: (_, { cache_control }) => ({
    cost: 0.002,
    prompt_tokens_details: cache_control ? { cached_tokens: 7, cache_write_tokens: 3 } : { cached_tokens: 0 }
  })
}

const onlyKnownFields = (body: Body) => {
  const unknown = replies(body)
    .flatMap(Object.keys)
    .find((name) => !["role", "content", "tool_calls"].includes(name))
  return unknown && `Extra inputs are not permitted: ${unknown}`
}

const mistral: Gateway = {
  fault: onlyKnownFields,
  rewrite: (deltas) =>
    deltas.map(({ content, reasoning_content: text, ...rest }) => {
      if (text) return { content: [{ type: "thinking", thinking: [{ type: "text", text }] }] }
      return content ? { content: [{ type: "text", text: content }] } : rest
    })
}

/** It labels each chunk with a field that it does not take back. */
const labelling: Gateway = {
  fault: onlyKnownFields,
  rewrite: (deltas) => deltas.map((delta) => ({ ...delta, channel: "final" }))
}

/** A reasoning model of OpenAI's, also at Azure. */
const reasoner: Gateway = {
  fault: ({ max_tokens }) =>
    max_tokens &&
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
}

export const gateways = { gemini, openrouter, mistral, labelling, reasoner }
