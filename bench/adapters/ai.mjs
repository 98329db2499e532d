import { isStepCount, streamText, tool } from "ai"
import { z } from "zod"
import { description, maxSteps, persona, toolNames } from "../agent.mjs"
import { job } from "../workers/worker.mjs"

const { baseURL, protocol = "chat" } = job
const settings = { baseURL, apiKey: "none" }
const model = await {
  chat: async () =>
    (await import("@ai-sdk/openai-compatible")).createOpenAICompatible({ name: "local", baseURL, includeUsage: true })(
      "scripted"
    ),
  messages: async () => (await import("@ai-sdk/anthropic")).createAnthropic(settings)("scripted"),
  responses: async () => (await import("@ai-sdk/openai")).createOpenAI(settings).responses("scripted")
}[protocol]()

// With `store` on, it would send references in place of the history.
const providerOptions = { openai: { store: false } }

export default ({ execute, onText }) => {
  const inputSchema = z.object({ n: z.number() })
  const tools = Object.fromEntries(toolNames.map((name) => [name, tool({ description, inputSchema, execute })]))

  return async (prompt) => {
    const result = streamText({
      model,
      instructions: persona,
      prompt,
      tools,
      providerOptions,
      stopWhen: isStepCount(maxSteps)
    })
    let answer = ""
    for await (const text of result.textStream) {
      answer += text
      onText?.(text)
    }
    return answer
  }
}
