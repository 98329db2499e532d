import { database, jsonFlag, placeFlags } from "../flags.js"
import { type CliCommand, command, group } from "../parsing/command.js"
import { choiceFlag, integerFlag } from "../parsing/options.js"

const flags = { json: jsonFlag, database, profile: placeFlags.profile }

export const webhooks: CliCommand = group({
  name: "webhooks",
  summary: "List, show or retry webhook deliveries.",
  commands: [
    command({
      name: "list",
      summary: "List deliveries, the latest first.",
      flags: {
        status: choiceFlag(
          "status",
          ["queued", "running", "completed", "failed", "ignored"],
          "Only those that are queued, running, completed, failed or ignored.",
          "STATUS"
        ),
        limit: integerFlag("limit", [1, Number.MAX_SAFE_INTEGER], "Only this many."),
        ...flags
      },
      load: async () => (await import("../serve/deliveries.js")).list
    }),
    command({
      name: "show",
      summary: "Print what each rule made of a delivery. With --json, also its payload.",
      flags,
      arguments: ["id"],
      load: async () => (await import("../serve/deliveries.js")).show
    }),
    command({
      name: "retry",
      summary: "Queue a failed delivery again. It goes on in the same session.",
      flags,
      arguments: ["id"],
      load: async () => (await import("../serve/deliveries.js")).retry
    })
  ]
})
