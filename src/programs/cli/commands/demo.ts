import { type Command, command } from "../parsing/command.js"

export const demo: Command = command({
  name: "demo",
  summary: "Take an offline tour, with a scripted model.",
  flags: {},
  load: async () => {
    const { tour } = await import("../demo/tour.js")
    return () => tour
  }
})
