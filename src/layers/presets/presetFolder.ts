import * as path from "node:path"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import type { Limits } from "../../services/Limits.js"
import type { PluginCatalogService } from "../../services/PluginCatalog.js"
import { isId } from "../../services/Preset.js"
import type { PresetInfo } from "../../services/Presets.js"
import { realPathOf, statOf } from "../shared/files/fileTree.js"
import { didYouMean } from "../shared/text/suggest.js"
import { parseYaml, type YamlDocument } from "../shared/config/yamlFile.js"
import { Findings } from "./Findings.js"
import { type FolderMetadata, metadataFiles, readMetadata } from "./metadata.js"
import { describeOmissions, type PlannedRow, planRows } from "./planRows.js"
import { foldersOf, idRule, idsIn, rowsFile } from "./roots.js"
import { Snapshot } from "./Snapshot.js"
import { overlay, readRows, type WrittenRow } from "./writtenRows.js"

export interface Library {
  readonly roots: ReadonlyArray<string>
  /** The ids of presets written in TypeScript. */
  readonly reserved: ReadonlyArray<string>
  readonly catalog: PluginCatalogService
  readonly limits: Limits
}

/** All that can be known of a preset's folder without running code. */
export interface PresetFolder {
  readonly info: PresetInfo
  /** Its own folder, then those of the presets that it extends. */
  readonly folders: ReadonlyArray<string>
  /** Every file and folder that its rows or code come from. */
  readonly sources: ReadonlyArray<string>
  /** The rows as written, including inherited ones. */
  readonly written: ReadonlyArray<WrittenRow>
  readonly rows: ReadonlyArray<PlannedRow>
  readonly problems: ReadonlyArray<string>
  readonly warnings: ReadonlyArray<string>
  readonly revision: string
  readonly snapshot: Snapshot
}

interface Reading {
  readonly library: Library
  readonly snapshot: Snapshot
  readonly findings: Findings
  /** The chain of `extends` so far. */
  readonly folders: Array<string>
}

/** Finds the folder of the preset that `child` extends. Extending its own id means the same id in a later root. */
const parentFolder = (
  { library, snapshot, folders }: Reading,
  child: string,
  { id, refuse }: NonNullable<FolderMetadata["parent"]>
): Effect.Effect<string, ConfigError> =>
  Effect.gen(function* () {
    if (!isId(id)) return yield* refuse(`"${id}" is not a preset id. ${idRule}`)
    if (library.reserved.includes(id))
      return yield* refuse(`"${id}" is written in TypeScript, and has no rows to extend.`)
    const candidates = foldersOf(library.roots, id, snapshot)
    const isRead = (folder: string): boolean => folders.map(realPathOf).includes(realPathOf(folder))
    const ownId = path.basename(child) === id
    const found = ownId ? (candidates.find((folder) => !isRead(folder)) ?? child) : candidates[0]
    if (found === undefined) {
      const ids = yield* Effect.orElseSucceed(idsIn(library.roots), () => [])
      return yield* refuse(`There is no preset "${id}".${didYouMean(id, ids)}`)
    }
    if (!isRead(found)) return found
    const cycle = [...folders, found].map((folder) => path.basename(folder)).join(" -> ")
    return yield* refuse(`These presets extend each other in a cycle: ${cycle}.`)
  })

const readChain = (
  reading: Reading,
  folder: string
): Effect.Effect<{ readonly metadata: FolderMetadata; readonly rows: ReadonlyArray<WrittenRow> }> =>
  Effect.gen(function* () {
    const { snapshot, findings } = reading
    const { limits } = reading.library
    const read = (file: string): Effect.Effect<YamlDocument | undefined, ConfigError> =>
      Effect.flatMap(snapshot.read(file, limits.configFileBytes), (text) =>
        text === undefined ? Effect.succeed(undefined) : parseYaml(text, file, limits)
      )
    reading.folders.push(folder)
    snapshot.watchTree(folder)
    for (const name of [rowsFile, ...metadataFiles]) {
      const file = path.join(folder, name.replace(/yml$/, "yaml"))
      if (statOf(file)) findings.fault(new ConfigError({ file, problem: `This is not read. Rename it to ${name}.` }))
    }

    const faultsBefore = findings.problems.length
    const metadata = yield* readMetadata(folder, read, findings)
    const file = path.join(folder, rowsFile)
    const document = yield* findings.attempt(
      Effect.filterOrFail(
        read(file),
        (found) => found !== undefined && (found.value !== null || metadata.parent !== undefined),
        (found) => new ConfigError({ file, problem: `The file is ${found ? "empty" : "missing"}. It lists the rows.` })
      )
    )
    const metadataIsSound = findings.problems.length === faultsBefore
    const own = document ? readRows(document, [], limits.groupDepth, findings) : []
    const parent = metadata.parent && (yield* findings.attempt(parentFolder(reading, folder, metadata.parent)))
    if (parent === undefined) {
      // If the parent is unknown, skip rows that only switch off an inherited row, since they cannot be checked.
      const judgeable = metadataIsSound && metadata.parent === undefined
      return { metadata, rows: judgeable ? own : own.filter(({ name }) => name !== undefined) }
    }
    const inherited = yield* readChain(reading, parent)
    const model = metadata.model ?? inherited.metadata.model
    return { metadata: { ...metadata, model }, rows: overlay(inherited.rows, own, findings) }
  })

/** Never fails: a broken preset comes back with its problems. */
export const readPresetFolder = (
  library: Library,
  folder: string,
  snapshot: Snapshot = new Snapshot()
): Effect.Effect<PresetFolder> =>
  Effect.gen(function* () {
    const id = path.basename(folder)
    const findings = new Findings()
    const folders: Array<string> = []
    if (!isId(id)) findings.fault(new ConfigError({ file: folder, problem: `Rename this folder. ${idRule}` }))
    const { metadata, rows: written } = yield* readChain({ library, snapshot, findings, folders }, folder)
    const lookup = { catalog: library.catalog, snapshot, maxBytes: library.limits.configFileBytes }
    const plan = yield* planRows(written, lookup, findings)

    const { name, description, order, model } = metadata
    const problems = findings.problems.map(({ message }) => message)
    const linkable = folders.flatMap((each) => [rowsFile, ...metadataFiles].map((file) => path.join(each, file)))
    return {
      info: { id, name, description, order, model, path: folder, broken: problems[0] },
      folders,
      sources: [...folders, ...linkable, ...plan.rows.flatMap(({ source }) => source.paths)],
      written,
      rows: plan.rows,
      problems,
      warnings: [...findings.warnings, ...describeOmissions(`Preset "${id}"`, plan)],
      revision: snapshot.revision,
      snapshot
    }
  })
