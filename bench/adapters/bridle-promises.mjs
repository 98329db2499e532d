import { z } from "zod"
import { createHost, isEvent, Model, tool } from "../../dist/node/promises.js"
import { description, maxSteps, persona, toolNames } from "../agent.mjs"

/** The agent of `bridle.mjs`, through `bridle/promises` and zod. */
export default ({ baseURL, execute, home, onText }) => {
  const parameters = z.object({ n: z.number() })
  const starting = createHost({
    model: Model.openaiCompatible("scripted", { baseUrl: baseURL }),
    instructions: persona,
    tools: toolNames.map((name) => tool(name, { description, parameters, execute: async ({ n }) => execute({ n }) })),
    limits: { maxSteps },
    home
  })
  const watch = async (session) => {
    for await (const event of session.events()) {
      if (isEvent(event, "assistant/delta") && event.data.kind === "text") onText(event.data.text)
    }
  }

  return async (prompt) => {
    const session = await (await starting).open()
    const watching = onText && watch(session)
    const { text } = await session.prompt(prompt)
    await session.close()
    await watching
    return text
  }
}
