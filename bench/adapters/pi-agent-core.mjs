import { Agent } from "@earendil-works/pi-agent-core"
import { description, parameters, persona, toolNames } from "../agent.mjs"
import { job } from "../workers/worker.mjs"

const api = { chat: "openai-completions", messages: "anthropic-messages", responses: "openai-responses" }[
  job.protocol ?? "chat"
]
const { streamSimple } = await import(`@earendil-works/pi-ai/api/${api}`)

export default ({ baseURL, execute, onText }) => {
  const model = {
    id: "scripted",
    name: "scripted",
    api,
    provider: "local",
    baseUrl: api === "anthropic-messages" ? new URL(baseURL).origin : baseURL,
    reasoning: false,
    input: ["text"],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 10_000_000,
    maxTokens: 100_000
  }
  const tools = toolNames.map((name) => ({
    name,
    label: name,
    description,
    parameters,
    execute: async (_, { n }) => ({ content: [{ type: "text", text: await execute({ n }) }], details: {} })
  }))

  return async (prompt) => {
    const initialState = { systemPrompt: persona, model, tools }
    const agent = new Agent({ initialState, streamFn: streamSimple, getApiKey: () => "none" })
    if (onText) {
      agent.subscribe(({ assistantMessageEvent: event }) => {
        if (event?.type === "text_delta") onText(event.delta)
      })
    }
    await agent.prompt(prompt)
    const { content, errorMessage } = agent.state.messages.at(-1)
    return errorMessage ?? content.map(({ text }) => text).join("")
  }
}
