import { placeFlags } from "../flags.js"
import { type Command, command } from "../parsing/command.js"
import { switchFlag } from "../parsing/options.js"

export const trust: Command = command({
  name: "trust",
  summary: "Let this workspace's hooks, MCP servers and presets run, until they change.",
  flags: {
    show: switchFlag("show", "Only show what would run, and whether it is trusted."),
    revoke: switchFlag("revoke", "Take the trust back."),
    ...placeFlags
  },
  load: async () => (await import("../trust/trustCommand.js")).trustCommand
})
