import { hostFlags, jsonFlag } from "../flags.js"
import { type CliCommand, command, group } from "../parsing/command.js"
import { textFlag } from "../parsing/options.js"

const listFlags = { ...hostFlags, json: jsonFlag }

const testFlags = {
  tool: textFlag("tool", "NAME", "The tool, such as Bash, Edit or mcp__docs__search. Default: Bash."),
  command: textFlag("command", "LINE", "The shell command."),
  input: textFlag("input", "JSON", 'The tool\'s arguments, such as {"file_path":".env"}.'),
  text: textFlag("text", "TEXT", "The prompt, the tool's output or the model's last words."),
  subject: textFlag("subject", "VALUE", "What matchers see on other events, such as resume."),
  ...listFlags
}

export const hooks: CliCommand = group({
  name: "hooks",
  summary: "Show Claude Code and Codex hooks, and try them out.",
  commands: [
    command({
      name: "list",
      summary: "Show which hooks would load, from where, and what is wrong. None is run.",
      flags: listFlags,
      load: async () => (await import("../inspectHooks.js")).list
    }),
    command({
      name: "test",
      summary: "Run an event's hooks on a sample, and show what they decide. No tool is run.",
      flags: testFlags,
      arguments: ["event"],
      load: async () => (await import("../inspectHooks.js")).test
    })
  ]
})
