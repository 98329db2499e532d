import { database, hostFlags, jsonFlag } from "../flags.js"
import { type CliCommand, command, group } from "../parsing/command.js"
import { switchFlag } from "../parsing/options.js"

const flags = {
  ...hostFlags,
  defer: switchFlag("defer", "Leave the turn's further requests open too. This is the default."),
  json: switchFlag("json", "Print the session's events, one JSON object a line.")
}

const reading = { json: jsonFlag, database, ...hostFlags }

export const inbox: CliCommand = group({
  name: "inbox",
  summary: "List or answer the requests that wait for a person.",
  commands: [
    command({
      name: "list",
      summary: "List open requests, the oldest first.",
      flags: reading,
      load: async () => (await import("../inbox/list.js")).list
    }),
    command({
      name: "show",
      summary: "Print a request in full. The start of its id is enough.",
      flags: reading,
      arguments: ["id"],
      load: async () => (await import("../inbox/list.js")).show
    }),
    command({
      name: "allow",
      summary: "Allow a call once, or accept a plan, and finish the turn.",
      flags,
      arguments: ["id"],
      load: async () => (await import("../inbox/answer.js")).allow
    }),
    command({
      name: "reject",
      summary: "Refuse a call, a plan or questions, and finish the turn. The model gets the reason.",
      flags,
      arguments: ["id"],
      rest: "reason",
      load: async () => (await import("../inbox/answer.js")).reject
    }),
    command({
      name: "answer",
      summary: "Answer questions, and finish the turn. Give one argument for each: an option, or your own words.",
      flags,
      arguments: ["id"],
      rest: "answer",
      load: async () => (await import("../inbox/answer.js")).answer
    })
  ]
})
