import { type Command, command } from "../parsing/command.js"
import { integerFlag, switchFlag } from "../parsing/options.js"

export const demo: Command = command({
  name: "demo",
  summary: "Take an offline tour, with a scripted model.",
  flags: {
    serve: switchFlag("serve", "Take it in the web console."),
    port: integerFlag("port", [0, 65_535], "The console's port. Implies --serve. Default: a free one.")
  },
  load: async () => {
    const [{ tour }, { serveDemo }] = await Promise.all([import("../demo/tour.js"), import("../demo/console/lazy.js")])
    return ({ serve, port }) => (serve || port !== undefined ? serveDemo(port ?? 0) : tour)
  }
})
