import { jsonFlag, placeFlags } from "../flags.js"
import { command, type Group } from "../parsing/command.js"
import { database } from "./databaseFlag.js"

const flags = { json: jsonFlag, database, profile: placeFlags.profile }

export const schedules: Group = {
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
}
