import { hostFlags } from "../flags.js"
import { type Command, command } from "../parsing/command.js"

export const acp: Command = command({
  name: "acp",
  summary: "Be an editor's agent: speak the Agent Client Protocol on standard input and output.",
  flags: hostFlags,
  load: async () => (await import("../../acp/acp.js")).acp
})
