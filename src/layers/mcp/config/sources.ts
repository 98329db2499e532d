import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { ConfigError } from "../../../services/ConfigError.js"
import type { ToolSearch } from "../../../services/McpSupervisor.js"
import { Settings } from "../../../services/Settings.js"
import { type Document, jsonDocument, readDocument } from "../../shared/config/configDocument.js"
import { realPathOf } from "../../shared/files/fileTree.js"
import { stringsIn } from "../../shared/text/json.js"
import { dataFolderOf, pluginNameOf, readManifest } from "../../shared/config/pluginFolder.js"
import { entriesOf, type ServerEntry, type ServerSource } from "./serverFile.js"

/** Which config files to load. Of two servers with one name the first wins, in the order of these keys. */
export interface Selection {
  /** A relative path starts at the preset's folder, or else the current one. */
  readonly files?: ReadonlyArray<string> | undefined
  /** Also the `.mcp.json` of each session's workspace, if that is trusted. */
  readonly workspace?: boolean | undefined
  /** Also the servers of the host's `pluginDirs`. */
  readonly pluginDirs?: boolean | undefined
  /**
   * The default for every server of a session that sets no `toolSearch`, wherever it is configured. By default `never`.
   */
  readonly toolSearch?: ToolSearch | undefined
}

/** The files that are the same for every workspace. */
export interface FixedSources {
  readonly named: ReadonlyArray<ServerSource>
  readonly plugins: ReadonlyArray<ServerSource>
  /** The errors of the files that could not be read. */
  readonly faults: ReadonlyArray<ConfigError>
  readonly workspace: boolean
}

export interface ServerSurvey {
  readonly entries: ReadonlyArray<ServerEntry>
  /** Problems with a whole file, and not with one entry. */
  readonly problems: ReadonlyArray<string>
  /** The workspace's file, if it was skipped because the workspace is not trusted. */
  readonly skipped: string | undefined
  /** Why a file gave no entries at all, by that file. */
  readonly unusable: ReadonlyMap<string, string>
}

const readNamed = (file: string, maxBytes: number): Effect.Effect<Document, ConfigError> =>
  Effect.filterOrFail(
    readDocument(file, maxBytes),
    Predicate.isNotUndefined,
    () => new ConfigError({ file, problem: "There is no such MCP config file." })
  )

/** A plugin's servers are in its `.mcp.json`, in its manifest, or in files that the manifest names. */
const pluginSources = (
  root: string,
  userHome: string | undefined,
  maxBytes: number
): Effect.Effect<Array<ServerSource>, ConfigError> =>
  Effect.gen(function* () {
    const manifest = yield* readManifest(root, maxBytes)
    const name = pluginNameOf(root, manifest?.value)
    const declared = manifest?.value["mcpServers"]
    const usual = path.join(root, ".mcp.json")
    const others = stringsIn([declared].flat())
      .map((file) => path.resolve(root, file))
      .filter((file) => file !== usual)
    const documents = [
      yield* readDocument(usual, maxBytes),
      ...(yield* Effect.forEach(others, (file) => readNamed(file, maxBytes))),
      manifest && Predicate.isRecord(declared) ? jsonDocument(manifest.file, manifest.text, manifest) : undefined
    ]
    const data = userHome && dataFolderOf(manifest?.program ?? "claude-code", userHome, name)
    return documents.filter(Predicate.isNotUndefined).map((document) => ({ document, plugin: { name, root, data } }))
  })

const namedFiles = ({ files = [] }: Selection, base: string): Set<string> =>
  new Set(files.map((file) => path.resolve(base, file)))

/** A file that cannot be read costs only its own servers, or its plugin's. */
export const rereadSources = (selection: Selection, base: string): Effect.Effect<FixedSources, never, Settings> =>
  Effect.gen(function* () {
    const { userHome, limits, pluginDirs } = yield* Settings
    const [unread, named] = yield* Effect.partition(namedFiles(selection, base), (file) =>
      readNamed(file, limits.configFileBytes)
    )
    const [faults, plugins] = yield* Effect.partition(selection.pluginDirs ? pluginDirs : [], (root) =>
      pluginSources(root, userHome, limits.configFileBytes)
    )
    return {
      named: named.map((document) => ({ document })),
      plugins: plugins.flat(),
      faults: [...unread, ...faults],
      workspace: selection.workspace ?? false
    }
  })

/** At the start, a file that was asked for by name must be readable. */
export const readSources = (selection: Selection, base: string): Effect.Effect<FixedSources, ConfigError, Settings> =>
  Effect.tap(rereadSources(selection, base), ({ faults }) =>
    faults.find(({ file = "" }) => namedFiles(selection, base).has(file))
  )

const withoutRepeats = (entries: ReadonlyArray<ServerEntry>): Array<ServerEntry> => {
  const first = new Map<string, ServerEntry>()
  return entries.map((entry) => {
    const earlier = first.get(entry.name)
    if (earlier === undefined) first.set(entry.name, entry)
    if (earlier === undefined || entry.definition === undefined) return entry
    const problem = `${entry.file}: The name "${entry.name}" is taken by a server in ${earlier.file}.`
    return { ...entry, definition: undefined, problems: [problem] }
  })
}

/** Every server that a session in this workspace would get, and what is wrong. It starts none. */
export const survey = (fixed: FixedSources, workspace: string): Effect.Effect<ServerSurvey, never, Settings> =>
  Effect.gen(function* () {
    const { limits, trusts } = yield* Settings
    const maxBytes = limits.configFileBytes
    const file = path.join(workspace, ".mcp.json")
    const isNamed = (): boolean => fixed.named.some(({ document }) => realPathOf(document.file) === realPathOf(file))
    const offered = fixed.workspace && fs.existsSync(file) && !isNamed()
    const trusted = offered && (yield* trusts(workspace))
    const own = trusted ? yield* Effect.either(readNamed(file, maxBytes)) : undefined

    const sources = [...fixed.named, ...(own && Either.isRight(own) ? [{ document: own.right }] : []), ...fixed.plugins]
    const read = yield* Effect.forEach(sources, (source) => entriesOf(source, { workspace, maxBytes }))
    const faults = [...fixed.faults, ...(own && Either.isLeft(own) ? [own.left] : [])]
    const skipped = offered && !trusted ? file : undefined
    const unusable = new Map(faults.map((fault) => [fault.file ?? "", fault.message]))
    if (skipped !== undefined) unusable.set(skipped, describeSkipped(skipped))
    return {
      entries: withoutRepeats(read.flatMap(({ entries }) => entries)),
      problems: [...faults.map(({ message }) => message), ...read.flatMap(({ problems }) => problems)],
      skipped,
      unusable
    }
  })

export const describeSkipped = (file: string): string =>
  `Skipped ${file}: this workspace is not trusted. See "bridle trust".`
