import { Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, run, setTracingDisabled, tool } from "@openai/agents"
import OpenAI from "openai"
import { z } from "zod"
import { description, maxSteps, persona, toolNames } from "../agent.mjs"

export default ({ baseURL, protocol, execute, onText }) => {
  const Model = { chat: OpenAIChatCompletionsModel, responses: OpenAIResponsesModel }[protocol]
  // Otherwise it uploads traces.
  setTracingDisabled(true)
  const agent = new Agent({
    name: "bench",
    instructions: persona,
    model: new Model(new OpenAI({ baseURL, apiKey: "none" }), "scripted"),
    tools: toolNames.map((name) => tool({ name, description, parameters: z.object({ n: z.number() }), execute }))
  })

  return async (prompt) => {
    const result = await run(agent, prompt, { stream: true, maxTurns: maxSteps })
    for await (const { data } of result) if (data?.type === "output_text_delta") onText?.(data.delta)
    await result.completed
    return result.finalOutput
  }
}
