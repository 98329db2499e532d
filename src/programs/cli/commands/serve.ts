import { type Command, command } from "../parsing/command.js"
import { serveFlags } from "../serve/serveFlags.js"

export const serve: Command = command({
  name: "serve",
  summary: "Serve the console, the HTTP API and webhooks.",
  flags: serveFlags,
  runsUntilStopped: true,
  load: async () => (await import("../serve/serve.js")).serve
})
