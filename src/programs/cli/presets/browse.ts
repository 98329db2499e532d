import * as Effect from "effect/Effect"
import { asWritten } from "../../../layers/presets/writtenRows.js"
import { oneLine } from "../../../layers/shared/text/clip.js"
import { formatYaml } from "../../../layers/shared/config/yamlFile.js"
import { PresetError, type PresetInfo } from "../../../services/Presets.js"
import { printJson, printLine, printTable } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { type PresetsInput, openRoster, warn } from "./roster.js"

const toRow = ({ id, name = "", description = "", broken }: PresetInfo): Array<string> => [
  id,
  name,
  broken === undefined ? description : `broken: ${broken}`
]

export const list: CliHandler<PresetsInput<{ json: boolean }>> = (input) =>
  Effect.gen(function* () {
    const presets = yield* (yield* openRoster(input)).roster.list
    yield* input.json ? printJson(presets) : printTable(["ID", "NAME", "DESCRIPTION"], presets.map(toRow))
  })

/** As YAML, with each `!!js` as it was written, so that no value from the environment is printed. */
export const show: CliHandler<PresetsInput<{ id: string }>> = (input) =>
  Effect.gen(function* () {
    const { info, folders, written, problems, warnings } = yield* (yield* openRoster(input)).roster.find(input.id)
    const { id, name, description, model, path } = info
    const facts = { id, name, description, model, folder: path, extends: folders.slice(1).join(", ") }
    for (const [key, value] of Object.entries(facts)) {
      if (value) yield* printLine(`# ${key}: ${oneLine(value, Infinity)}`, "dim")
    }
    yield* printLine(formatYaml(asWritten(written)).trimEnd())
    yield* warn(warnings)
    if (problems.length > 0) return yield* new PresetError({ reason: "invalid", preset: id, problems })
  })
