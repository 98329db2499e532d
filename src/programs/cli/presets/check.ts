import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { servicesIn } from "../../../services/effect/serviceMap.js"
import { loadRows } from "../../../layers/presets/loadRows.js"
import type { PlannedRow } from "../../../layers/presets/planRows.js"
import { type PresetFolder, readPresetFolder } from "../../../layers/presets/presetFolder.js"
import type { Roster } from "../../../layers/presets/Roster.js"
import { rowsFile } from "../../../layers/presets/roots.js"
import { realmOf, rootRealm } from "../../../layers/sessions/mount/Realms.js"
import { checkRows } from "../../../layers/sessions/mount/startOrder.js"
import { statOf } from "../../../layers/shared/files/fileTree.js"
import { ConfigError } from "../../../services/ConfigError.js"
import * as Plugin from "../../../services/Plugin.js"
import { isId } from "../../../services/Preset.js"
import type { PresetError, Row } from "../../../services/Presets.js"
import { Registry } from "../../../services/Registry.js"
import { exitCodes } from "../exitCode.js"
import { printAside, printLine } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { resolvePath } from "../paths.js"
import { count } from "../render/describe.js"
import { type PresetsInput, openRoster, warn } from "./roster.js"

/** A folder is read as if its parent were the first root, so that it can extend a preset beside it. */
const readTarget = (roster: Roster, target: string): Effect.Effect<PresetFolder, PresetError | ConfigError> => {
  const given = resolvePath(target)
  const folder = path.basename(given) === rowsFile ? path.dirname(given) : given
  const isFolder = statOf(folder)?.isDirectory() ?? false
  const { library } = roster
  const asFolder = readPresetFolder({ ...library, roots: [path.dirname(folder), ...library.roots] }, folder)
  if (isId(target)) {
    return Effect.catchIf(
      roster.find(target),
      ({ reason }) => reason === "not-found" && isFolder,
      () => asFolder
    )
  }
  return isFolder ? asFolder : new ConfigError({ problem: `"${target}" is neither a preset id nor a folder.` })
}

/** Stands for a module that is not imported: it takes any config, and declares nothing. */
const unread = (row: PlannedRow): PlannedRow => {
  const parts = { standing: undefined, session: undefined, warnings: [] }
  const plugin = { ...Plugin.make({ name: row.label }), configure: () => Either.right(parts) }
  return { ...row, source: { ...row.source, load: () => Effect.succeed(plugin) } }
}

/** The services that rows need and that a module which was not imported might provide without declaring them. */
const mayTurnUp = (rows: ReadonlyArray<Row>, modules: ReadonlyArray<PlannedRow>, anything: boolean): Array<string> =>
  rows.flatMap((row) =>
    [...row.plugin.needs.map(({ key }) => key), ...row.inject].filter((key) => {
      const realm = realmOf(row.realms, key)
      const isNeighbour = ({ label, realms }: PlannedRow): boolean =>
        label !== row.label && realmOf(realms, key) === realm
      return anything || (realm !== rootRealm && modules.some(isNeighbour))
    })
  )

/** The built-ins that are meant to be listed several times. The others register fixed names. */
const repeatable = /^(tool-subagent$|saved-plugin$|hooks-|mcp-|web-search-)/

/** Names are registered only when rows start, so a clash can only be suspected here. */
const repeatedBuiltIns = (rows: ReadonlyArray<Row>, modules: ReadonlyArray<PlannedRow>): Array<string> => {
  const builtIns = rows.filter(
    ({ label, plugin }) => !repeatable.test(plugin.name) && !modules.some((module) => module.label === label)
  )
  return builtIns.flatMap((row) => {
    const first = builtIns.find(({ plugin }) => plugin.name === row.plugin.name)
    if (first === undefined || first === row) return []
    return `${row.label} repeats ${first.label}. If both add the same tool or command, no session can open. To replace the first, give this row its id.`
  })
}

export const check: CliHandler<PresetsInput<{ preset: string; import: boolean }>> = (input) =>
  Effect.gen(function* () {
    const { setup, roster, services } = yield* openRoster(input)
    const preset = yield* readTarget(roster, input.preset)
    const modules = preset.rows.filter(({ source }) => !source.builtIn)
    const planned = preset.rows.map((row) => (row.source.builtIn || input.import ? row : unread(row)))
    const [failures, rows] = yield* loadRows(planned, true)

    const hasHostPlugins = setup.profile.values.plugins !== undefined
    const hostKeys = [...servicesIn(services).keys(), Registry.key, ...mayTurnUp(rows, modules, hasHostPlugins)]
    const checked = yield* checkRows(rows, hostKeys)
    const problems = [...preset.problems, ...failures, ...checked.problems]
    yield* warn([...preset.warnings, ...checked.warnings, ...repeatedBuiltIns(rows, modules)])
    for (const problem of problems) yield* printLine(problem, "red")
    if (modules.length > 0 && !input.import) {
      const labels = modules.map(({ label }) => `\n  ${label}`).join("")
      yield* printAside(
        `These were not run, so their config and services are unchecked (see --import):${labels}`,
        "dim"
      )
    }
    const verdict = problems.length > 0 ? count(problems.length, "fault") : `ok, ${count(rows.length, "plugin")}`
    yield* printLine(`${preset.info.id}: ${verdict}.`)
    return problems.length > 0 ? exitCodes.failed : exitCodes.done
  })
