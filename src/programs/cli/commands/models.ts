import { hostFlags, jsonFlag } from "../flags.js"
import { type Command, command } from "../parsing/command.js"

const { model, baseUrl, profile } = hostFlags

export const models: Command = command({
  name: "models",
  summary: "List models with their windows and prices, and what a local server has. Words narrow the list.",
  flags: { model, baseUrl, profile, json: jsonFlag },
  rest: "words",
  load: async () => (await import("../listModels.js")).listModels
})
