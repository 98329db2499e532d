import { Agent } from "@earendil-works/pi-agent-core"
import { streamSimple } from "@earendil-works/pi-ai/api/openai-completions"
import { description, parameters, persona, toolNames } from "../agent.mjs"

export default ({ baseURL, execute, onText }) => {
  const model = {
    id: "scripted",
    name: "scripted",
    api: "openai-completions",
    provider: "local",
    baseUrl: baseURL,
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
