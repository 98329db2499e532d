// The scripted model's three protocols, by path. `say` and `call` give a reply's events, and `results` reads a request.
const data = (fields) => `data: ${JSON.stringify(fields)}\n\n`
const named = (type, fields) => `event: ${type}\n${data({ type, ...fields })}`

const chatEvent = (fields) =>
  data({ id: "c", object: "chat.completion.chunk", created: 1, model: "scripted", ...fields })
const chatReply = (deltas, reason) => [
  ...[{ role: "assistant" }, ...deltas].map((delta) =>
    chatEvent({ choices: [{ index: 0, delta, finish_reason: null }] })
  ),
  chatEvent({ choices: [{ index: 0, delta: {}, finish_reason: reason }] }),
  chatEvent({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 } }),
  "data: [DONE]\n\n"
]

const chatCompletions = {
  say: (words) =>
    chatReply(
      words.map((content) => ({ content })),
      "stop"
    ),
  call: (id, name, input) =>
    chatReply(
      [{ tool_calls: [{ index: 0, id, type: "function", function: { name, arguments: input } }] }],
      "tool_calls"
    ),
  results: ({ messages }) => messages.filter(({ role }) => role === "tool").map(({ content }) => content)
}

const messagesReply = (block, deltas, reason) => [
  named("message_start", {
    message: {
      id: "m",
      type: "message",
      role: "assistant",
      model: "scripted",
      content: [],
      usage: { input_tokens: 10, output_tokens: 1 }
    }
  }),
  named("content_block_start", { index: 0, content_block: block }),
  ...deltas.map((delta) => named("content_block_delta", { index: 0, delta })),
  named("content_block_stop", { index: 0 }),
  named("message_delta", { delta: { stop_reason: reason, stop_sequence: null }, usage: { output_tokens: 5 } }),
  named("message_stop")
]

const messages = {
  say: (words) =>
    messagesReply(
      { type: "text", text: "" },
      words.map((text) => ({ type: "text_delta", text })),
      "end_turn"
    ),
  call: (id, name, input) =>
    messagesReply(
      { type: "tool_use", id, name, input: {} },
      [{ type: "input_json_delta", partial_json: input }],
      "tool_use"
    ),
  results: (request) =>
    request.messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result")
      .map(({ content }) => content)
}

const responsesReply = (item, empty, deltas) => {
  const response = { id: `resp_${item.id}`, object: "response", created_at: 1, model: "scripted" }
  const usage = {
    input_tokens: 10,
    output_tokens: 5,
    total_tokens: 15,
    input_tokens_details: { cached_tokens: 0 },
    output_tokens_details: { reasoning_tokens: 0 }
  }
  const done = { ...item, status: "completed" }
  return [
    ["created", { response: { ...response, status: "in_progress", output: [] } }],
    ["output_item.added", { output_index: 0, item: { ...item, ...empty, status: "in_progress" } }],
    ...deltas.map(([type, fields]) => [type, { item_id: item.id, output_index: 0, ...fields }]),
    ["output_item.done", { output_index: 0, item: done }],
    ["completed", { response: { ...response, status: "completed", output: [done], usage } }]
  ].map(([type, fields], position) => named(`response.${type}`, { sequence_number: position, ...fields }))
}

const responses = {
  say: (words) => {
    const part = { type: "output_text", text: words.join(""), annotations: [] }
    return responsesReply({ type: "message", id: "msg_1", role: "assistant", content: [part] }, { content: [] }, [
      ["content_part.added", { content_index: 0, part: { ...part, text: "" } }],
      ...words.map((delta) => ["output_text.delta", { content_index: 0, delta }])
    ])
  },
  call: (id, name, input) =>
    responsesReply({ type: "function_call", id: `fc_${id}`, call_id: id, name, arguments: input }, { arguments: "" }, [
      ["function_call_arguments.delta", { delta: input }]
    ]),
  results: ({ input }) => input.filter(({ type }) => type === "function_call_output").map(({ output }) => output)
}

export const protocols = new Map([
  ["/v1/chat/completions", chatCompletions],
  ["/v1/messages", messages],
  ["/v1/responses", responses]
])
