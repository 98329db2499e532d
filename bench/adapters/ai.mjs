import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { isStepCount, streamText, tool } from "ai"
import { z } from "zod"
import { description, maxSteps, persona, toolNames } from "../agent.mjs"

export default ({ baseURL, execute, onText }) => {
  const model = createOpenAICompatible({ name: "local", baseURL, includeUsage: true })("scripted")
  const inputSchema = z.object({ n: z.number() })
  const tools = Object.fromEntries(toolNames.map((name) => [name, tool({ description, inputSchema, execute })]))

  return async (prompt) => {
    const result = streamText({ model, instructions: persona, prompt, tools, stopWhen: isStepCount(maxSteps) })
    let answer = ""
    for await (const text of result.textStream) {
      answer += text
      onText?.(text)
    }
    return answer
  }
}
