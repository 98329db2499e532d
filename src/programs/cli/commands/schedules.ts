import { database, jsonFlag, placeFlags } from "../flags.js"
import { type CliCommand, command, group } from "../parsing/command.js"

const flags = { json: jsonFlag, database, profile: placeFlags.profile }

export const schedules: CliCommand = group({
  name: "schedules",
  summary: "List the profile's schedules, or fire one.",
  commands: [
    command({
      name: "list",
      summary: "List schedules, with their next times.",
      flags,
      load: async () => (await import("../serve/schedules.js")).list
    }),
    command({
      name: "run",
      summary: 'Fire a schedule now, for "bridle serve" to run.',
      flags,
      arguments: ["id"],
      load: async () => (await import("../serve/schedules.js")).run
    })
  ]
})
