import * as path from "node:path"
import { isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { ConfigError } from "../../../services/ConfigError.js"
import { toServerName } from "../../../services/McpSupervisor.js"
import type { Document } from "../../shared/config/configDocument.js"
import type { FieldPath } from "../../shared/config/yamlFile.js"
import { asObject } from "../../shared/text/json.js"
import { credentialVariables, namesCredential } from "../credentials.js"
import type { ServerDefinition } from "../ServerDefinition.js"
import { definitionOf, foreignKeys, isRemote } from "./entry.js"
import { type Fault, Variables } from "./Variables.js"
import { decodeEntry, unusedKeys, type WrittenEntry } from "./writtenEntry.js"

/** A config file, and how it came to be loaded. */
export interface ServerSource {
  readonly document: Document
  readonly plugin?: { readonly name: string; readonly root: string; readonly data: string | undefined } | undefined
}

/** What became of one entry. No text in it has an expanded value. */
export interface ServerEntry {
  readonly name: string
  readonly file: string
  readonly transport: "stdio" | "streamable-http" | undefined
  /** The command line or the address, as it is written. */
  readonly target: string
  /** Absent if it is switched off or has problems. */
  readonly definition: ServerDefinition | undefined
  /** Why it cannot be loaded. */
  readonly problems: ReadonlyArray<string>
  readonly warnings: ReadonlyArray<string>
  /** The files that it was read from. */
  readonly files: ReadonlyArray<string>
  /** The variables that its credentials come from. */
  readonly credentials: ReadonlyArray<string>
}

export interface ServerPlace {
  readonly workspace: string
  readonly maxBytes: number
}

const valueAt = (value: unknown, at: FieldPath): unknown =>
  at.reduce((parent, key) => asObject(parent)[String(key)], value)

const repeatedKeys = ({ repeated }: Document, at: FieldPath): Array<string> =>
  repeated.filter((one) => isDeepStrictEqual(one.at, at)).map(({ key }) => key)

const looksLikeServer = (value: unknown): boolean =>
  Predicate.hasProperty(value, "command") || Predicate.hasProperty(value, "url")

/** Where the file lists servers. Claude Code's own file has a list for each project, and a plugin's may be just the list. */
const rootsOf = ({ value }: Document, workspace: string): Array<FieldPath> => {
  const known = [
    ["projects", workspace, "mcpServers"],
    ["mcpServers"],
    ["servers"],
    ["mcp_servers"],
    ["mcp", "servers"],
    ["mcp.servers"]
  ]
  const found = known.filter((at) => valueAt(value, at) !== undefined)
  return found.length === 0 && Object.values(value).some(looksLikeServer) ? [[]] : found
}

/** An editor's file belongs to the project, or the home, that holds the editor's folder. */
const baseOf = ({ document: { file }, plugin }: ServerSource): string => {
  const folder = path.dirname(file)
  return (
    plugin?.root ?? ([".vscode", ".cursor", ".codex"].includes(path.basename(folder)) ? path.dirname(folder) : folder)
  )
}

const pluginVariables = ({ plugin }: ServerSource): Record<string, string> =>
  plugin === undefined
    ? {}
    : {
        CLAUDE_PLUGIN_ROOT: plugin.root,
        PLUGIN_ROOT: plugin.root,
        ...(plugin.data !== undefined && { CLAUDE_PLUGIN_DATA: plugin.data, PLUGIN_DATA: plugin.data })
      }

const targetOf = (entry: WrittenEntry): string =>
  isRemote(entry)
    ? (entry.url ?? "").replace(/\?.*/s, "?…").replace(/\/\/[^/]*@/, "//…@")
    : [entry.command ?? "", ...(entry.args ?? [])].join(" ")

const isCredential = ([key, name]: FieldPath): boolean =>
  key === "bearer_token_env_var" || namesCredential(String(name))

const readEntry = (
  source: ServerSource,
  at: FieldPath,
  { workspace, maxBytes }: ServerPlace
): Effect.Effect<ServerEntry> =>
  Effect.gen(function* () {
    const { document, plugin } = source
    const { file } = document
    const key = String(at.at(-1))
    const name = toServerName(plugin === undefined ? key : `plugin_${plugin.name}_${key}`)
    const describe = (fault: Fault): string => {
      const full = [...at, ...fault.at]
      return new ConfigError({ file, line: document.lineOf(full), field: full.join("."), problem: fault.problem })
        .message
    }
    const value = valueAt(document.value, at)
    const files = [file]
    const blank = {
      name,
      file,
      files,
      transport: undefined,
      target: "",
      definition: undefined,
      problems: [],
      warnings: [],
      credentials: []
    }
    const switchedOff = asObject(value)["enabled"] === false || asObject(value)["disabled"] === true

    const decoded = name === "" ? Either.left([{ at: [], problem: "Give the server a name." }]) : decodeEntry(value)
    if (Either.isLeft(decoded)) return switchedOff ? blank : { ...blank, problems: decoded.left.map(describe) }
    const entry = decoded.right
    const shown = {
      ...blank,
      transport: isRemote(entry) ? "streamable-http" : "stdio",
      target: targetOf(entry)
    } as const
    if (switchedOff) return shown

    const env = pluginVariables(source)
    const variables = new Variables(workspace, env)
    const expands = document.format === "json"
    const onFile = (loaded: string): void => void files.push(loaded)
    const definition = yield* definitionOf(name, entry, {
      file,
      variables,
      expands,
      base: baseOf(source),
      maxBytes,
      env,
      onFile
    })
    const unused = [
      ...unusedKeys(value),
      ...foreignKeys(entry).map((foreign) => ({
        at: [foreign],
        problem: `A ${shown.transport} server has no use for this key.`
      })),
      ...repeatedKeys(document, at).map((repeated) => ({
        at: [repeated],
        problem: "This key is given twice. The last counts."
      }))
    ]
    return {
      ...shown,
      definition: variables.faults.length === 0 ? definition : undefined,
      problems: variables.faults.map(describe),
      warnings: unused.map(describe),
      credentials: [
        ...variables.read.filter((use) => isCredential(use.at)).map((use) => use.name),
        ...(variables.faults.length === 0 ? credentialVariables(definition) : [])
      ]
    }
  })

/** Each entry is judged alone. `problems` are those of the file as a whole. */
export const entriesOf = (
  source: ServerSource,
  place: ServerPlace
): Effect.Effect<{ readonly entries: Array<ServerEntry>; readonly problems: Array<string> }> =>
  Effect.gen(function* () {
    const { document } = source
    const { file } = document
    const problemAt = (at: FieldPath, problem: string): string =>
      new ConfigError({ file, line: document.lineOf(at), field: at.join("."), problem }).message

    const roots = rootsOf(document, place.workspace)
    const entries: Array<ServerEntry> = []
    const problems =
      roots.length > 0
        ? []
        : [`${file}: It lists no MCP servers. They go under "mcpServers", "servers" or, in TOML, "mcp_servers".`]
    const twice = (at: FieldPath, key: string): string =>
      problemAt([...at, key], "This name is given twice. The last counts.")
    problems.push(
      ...repeatedKeys(document, [])
        .filter((key) => roots.some(([root]) => root === key))
        .map((key) => twice([], key))
    )
    for (const root of roots) {
      const list = valueAt(document.value, root)
      if (!Predicate.isRecord(list)) {
        problems.push(problemAt(root, "Expected an object with each server under its name."))
        continue
      }
      problems.push(...repeatedKeys(document, root).map((key) => twice(root, key)))
      for (const key of Object.keys(list)) entries.push(yield* readEntry(source, [...root, key], place))
    }
    return { entries, problems }
  })
