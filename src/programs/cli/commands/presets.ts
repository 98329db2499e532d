import { jsonFlag, placeFlags, presetRootFlags, trustFlags } from "../flags.js"
import { type CliCommand, command, group } from "../parsing/command.js"
import { switchFlag } from "../parsing/options.js"

const flags = { ...presetRootFlags, ...trustFlags, ...placeFlags }

export const presets: CliCommand = group({
  name: "presets",
  summary: "List, show, check or copy presets.",
  commands: [
    command({
      name: "list",
      summary: "List each preset's id, name and description.",
      flags: { json: jsonFlag, ...flags },
      load: async () => (await import("../presets/browse.js")).list
    }),
    command({
      name: "show",
      summary: "Print a preset's rows, with those that it inherits.",
      flags,
      arguments: ["id"],
      load: async () => (await import("../presets/browse.js")).show
    }),
    command({
      name: "check",
      summary: "Find a preset's faults without running its code. Takes an id or a folder.",
      flags: {
        import: switchFlag("import", "Also import its modules and packages, which runs them, to check their rows."),
        ...flags
      },
      arguments: ["preset"],
      load: async () => (await import("../presets/check.js")).check
    }),
    command({
      name: "copy",
      summary: "Copy a preset to $BRIDLE_HOME/presets, under a new id.",
      flags,
      arguments: ["from", "to"],
      load: async () => (await import("../presets/copy.js")).copy
    })
  ]
})
