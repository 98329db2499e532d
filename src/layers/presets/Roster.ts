import * as path from "node:path"
import * as Effect from "effect/Effect"
import { Notices } from "../../services/Notices.js"
import { PluginCatalog } from "../../services/PluginCatalog.js"
import { isId } from "../../services/Preset.js"
import {
  PresetError,
  type PresetInfo,
  type PresetsService,
  type ResolvedPreset,
  type Row
} from "../../services/Presets.js"
import { Settings } from "../../services/Settings.js"
import { statOf } from "../shared/files/fileTree.js"
import { didYouMean } from "../shared/text/suggest.js"
import { loadRows } from "./loadRows.js"
import { type Library, type PresetFolder, readPresetFolder } from "./presetFolder.js"
import { protectionRows } from "./protection.js"
import { foldersIn, foldersOf, idRule, idsIn, rowsFile, withShipped } from "./roots.js"
import { Snapshot } from "./Snapshot.js"

/** The presets in a list of roots. */
export interface Roster {
  readonly library: Library
  readonly list: Effect.Effect<ReadonlyArray<PresetInfo>, PresetError>
  /** Reads a preset from its files as they are now, even if it is broken. */
  readonly find: (id: string) => Effect.Effect<PresetFolder, PresetError>
  readonly resolve: (id: string) => Effect.Effect<ResolvedPreset, PresetError>
  /** Protects the roots and all that their presets load, since any of them may be mounted next. */
  readonly protection: (own?: PresetFolder) => Effect.Effect<ReadonlyArray<Row>, PresetError>
  readonly addRow: NonNullable<PresetsService["addRow"]>
}

const byOrder = (a: PresetInfo, b: PresetInfo): number =>
  (a.order ?? Number.MAX_VALUE) - (b.order ?? Number.MAX_VALUE) || (a.id < b.id ? -1 : 1)

const notFound = ({ roots, reserved }: Library, id: string): Effect.Effect<never, PresetError> =>
  Effect.flatMap(idsIn(roots), (inRoots) => {
    const ids = [...new Set([...reserved, ...inRoots.filter(isId)])]
    const mistaken = roots.find((root) => statOf(path.join(root, rowsFile)) !== undefined)
    const shipped = roots.at(-1) ?? ""
    const problem =
      (isId(id) ? "There is no such preset." : `That is not a preset id. ${idRule}`) +
      `${didYouMean(id, ids)} The presets are: ${ids.join(", ")}.` +
      (mistaken === undefined ? "" : ` The root ${mistaken} is itself a preset: give the folder that holds it.`) +
      (statOf(shipped) === undefined ? ` Bridle's own presets are not installed at ${shipped}.` : "")
    return new PresetError({ reason: "not-found", preset: id, problems: [problem] })
  })

/** `reserved` has the ids of the presets written in TypeScript, which hide any folder's. */
export const make = (
  givenRoots: ReadonlyArray<string>,
  reserved: ReadonlyArray<string> = [],
  workspaceRoot?: string
): Effect.Effect<Roster, never, PluginCatalog | Settings | Notices> =>
  Effect.gen(function* () {
    const notices = yield* Notices
    const roots = withShipped(givenRoots)
    const { limits, trusts, workspace, home } = yield* Settings
    const library: Library = { roots, reserved, catalog: yield* PluginCatalog, limits }
    const known = new Map<string, PresetFolder>()
    const oneWriter = yield* Effect.makeSemaphore(1)
    const oneReader = yield* Effect.makeSemaphore(1)

    const read = Effect.fnUntraced(function* (id: string) {
      known.delete(id)
      // Fail if a root cannot be read, or a later root's preset could silently replace one in it.
      yield* idsIn(roots)
      const snapshot = new Snapshot()
      const [folder] = isId(id) ? foldersOf(roots, id, snapshot) : []
      if (folder === undefined) return yield* notFound(library, id)
      const preset = yield* readPresetFolder(library, folder, snapshot)
      // Do not cache a broken preset: what it lacks, such as a package, can appear without any of its files changing.
      if (preset.problems.length === 0) known.set(id, preset)
      return preset
    })

    const knownOr = (id: string, otherwise: Effect.Effect<PresetFolder, PresetError>): typeof otherwise =>
      Effect.suspend(() => {
        const preset = known.get(id)
        return preset?.snapshot.isCurrent() ? Effect.succeed(preset) : otherwise
      })

    const find: Roster["find"] = (id) => knownOr(id, oneReader.withPermits(1)(knownOr(id, read(id))))

    const everyPresetIn = Effect.fnUntraced(function* (someRoots: ReadonlyArray<string>) {
      const seen = new Set(reserved)
      const byRoot: Array<Array<PresetFolder>> = []
      for (const root of someRoots) {
        const folders = (yield* foldersIn(root)).filter((folder) => !seen.has(path.basename(folder)))
        for (const folder of folders) seen.add(path.basename(folder))
        const presets = yield* Effect.forEach(folders, (folder) =>
          Effect.orElse(find(path.basename(folder)), () => readPresetFolder(library, folder))
        )
        byRoot.push(presets.sort((a, b) => byOrder(a.info, b.info)))
      }
      return byRoot.flat()
    })

    const protection: Roster["protection"] = (own) =>
      Effect.map(everyPresetIn(roots.slice(0, -1)), (others) => {
        const sources = [...(own ? [own] : []), ...others].flatMap((preset) => preset.sources)
        return protectionRows([...roots, ...sources], own?.folders ?? [])
      })

    const rowsOf = Effect.fnUntraced(function* (preset: PresetFolder) {
      if (preset.folders.some((folder) => path.dirname(folder) === workspaceRoot) && !(yield* trusts(workspace))) {
        const problem = 'The workspace has changed since it was trusted. See "bridle trust".'
        return yield* new PresetError({ reason: "invalid", preset: preset.info.id, problems: [problem] })
      }
      const [problems, rows] = preset.problems.length > 0 ? [preset.problems, []] : yield* loadRows(preset.rows, true)
      if (problems.length > 0) return yield* new PresetError({ reason: "invalid", preset: preset.info.id, problems })
      for (const text of preset.warnings) yield* notices.report({ level: "warning", text })
      return [...(yield* protection(preset)), ...rows]
    })

    return {
      library,
      list: Effect.map(everyPresetIn(roots), (presets) => presets.map(({ info }) => info)),
      find,
      resolve: (id) =>
        Effect.map(find(id), (preset) => ({
          ...preset.info,
          revision: preset.revision,
          folders: preset.folders,
          rows: rowsOf(preset)
        })),
      protection,
      addRow: (id, row) =>
        Effect.flatMap(
          Effect.promise(() => import("./addRow.js")),
          ({ addRow }) =>
            oneWriter.withPermits(1)(addRow({ library, find }, home && path.join(home, "presets"), id, row))
        )
    }
  })
