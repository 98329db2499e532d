import { hostFlags, resumeFlags } from "../flags.js"
import { type Command, command } from "../parsing/command.js"
import { switchFlag } from "../parsing/options.js"

export const run: Command = command({
  name: "run",
  summary: "Run one turn and print the answer. Without a prompt, read it from standard input.",
  flags: {
    ...hostFlags,
    ...resumeFlags,
    defer: switchFlag("defer", 'Leave a request for a person open, for "bridle inbox", and exit with 4.'),
    stdin: switchFlag("stdin", "Send standard input with the prompt."),
    json: switchFlag("json", "Print the session's events, one JSON object a line.")
  },
  rest: "prompt",
  load: async () => (await import("../run/runTurn.js")).runTurn
})
