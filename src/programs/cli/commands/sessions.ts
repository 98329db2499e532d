import { database, jsonFlag, placeFlags } from "../flags.js"
import { type CliCommand, command, group } from "../parsing/command.js"
import { integerFlag, switchFlag, textFlag } from "../parsing/options.js"

const { profile } = placeFlags

export const sessions: CliCommand = group({
  name: "sessions",
  summary: "List, search, show, delete, prune or import stored sessions.",
  commands: [
    command({
      name: "list",
      summary: "List sessions, the latest first.",
      flags: {
        json: jsonFlag,
        cwd: textFlag("cwd", "DIR", "Only the sessions of this workspace."),
        subagents: switchFlag("subagents", "Include subagents' sessions."),
        database,
        profile
      },
      load: async () => (await import("../storedSessions.js")).list
    }),
    command({
      name: "search",
      summary: "Find sessions whose title, prompts or answers have all these words. Put several in quotes.",
      flags: {
        json: jsonFlag,
        cwd: textFlag("cwd", "DIR", "Only the sessions of this workspace."),
        origin: textFlag("origin", "NAME", "Only those that a person, a webhook or a subagent started."),
        subagents: switchFlag("subagents", "Include subagents' sessions."),
        database,
        profile
      },
      arguments: ["query"],
      load: async () => (await import("../storedSessions.js")).search
    }),
    command({
      name: "show",
      summary: "Print a session. The start of its id is enough.",
      flags: { json: switchFlag("json", "Print the log's events, one JSON object a line."), database, profile },
      arguments: ["id"],
      load: async () => (await import("../storedSessions.js")).show
    }),
    command({
      name: "delete",
      summary: "Delete a session's log and saved tool output.",
      flags: { database, profile },
      arguments: ["id"],
      load: async () => (await import("../storedSessions.js")).remove
    }),
    command({
      name: "prune",
      summary: "Delete old sessions with their images, checkpoints and saved tool output. Whatever waits is kept.",
      flags: {
        olderThan: integerFlag(
          "older-than",
          [1, 36_500],
          "Days since a session last logged anything. By default, the profile's sessions.retentionDays."
        ),
        dryRun: switchFlag("dry-run", "Print the ids of the sessions that would go, and delete nothing."),
        json: jsonFlag,
        database,
        profile
      },
      load: async () => (await import("../pruneSessions.js")).prune
    }),
    command({
      name: "import",
      summary: "Copy this machine's sessions, attachments and deliveries to --database. It can be run again.",
      flags: { database, profile },
      load: async () => (await import("../importSessions.js")).importSessions
    })
  ]
})
