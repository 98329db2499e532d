import { hostFlags, resumeFlags } from "../flags.js"
import { type Command, command } from "../parsing/command.js"

export const chat: Command = command({
  name: "chat",
  summary: "Chat in the terminal.",
  flags: { ...hostFlags, ...resumeFlags },
  rest: "prompt",
  load: async () => (await import("../../chat/chat.js")).chat
})
