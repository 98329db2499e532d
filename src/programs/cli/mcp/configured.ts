import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import { definitionOf, McpRow } from "../../../layers/mcp/config/row.js"
import type { ServerEntry } from "../../../layers/mcp/config/serverFile.js"
import { describeSkipped, readSources, type Selection, survey } from "../../../layers/mcp/config/sources.js"
import * as McpConfig from "../../../layers/mcp/McpConfig.js"
import { hostRows } from "../../../layers/presets/hostRows.js"
import { asObject, asString } from "../../../layers/shared/text/json.js"
import type { ConfigError } from "../../../services/ConfigError.js"
import { McpConnector, type McpConnectorService } from "../../../services/McpConnector.js"
import { Presets, type Row } from "../../../services/Presets.js"
import { Settings } from "../../../services/Settings.js"
import * as Catalog from "../../host/catalog.js"
import * as Host from "../../host/Host.js"
import type { HostFlags } from "../flags.js"
import { presetRootsOf, settingsOf } from "../hostLayer.js"
import { printNotice } from "../output.js"
import { loadSetup } from "../setup.js"

export interface ConfiguredServers {
  /** The host's servers, then the preset's. If two load under the same name, a session gets the later one. */
  readonly entries: ReadonlyArray<ServerEntry>
  readonly connector: McpConnectorService
}

const warn = (text: string): Effect.Effect<void> => printNotice({ level: "warning", text })

const fromFiles = (
  selection: Selection,
  base: string
): Effect.Effect<ReadonlyArray<ServerEntry>, ConfigError, Settings> =>
  Effect.gen(function* () {
    const { entries, problems, skipped } = yield* survey(
      yield* readSources(selection, base),
      (yield* Settings).workspace
    )
    yield* Effect.forEach([...problems, ...(skipped === undefined ? [] : [describeSkipped(skipped)])], warn)
    return entries
  })

/** A row's expressions are already evaluated and may hold secrets, so only its program or its URL's origin is shown. */
const fromServerRow = ({ label, config, directory = "." }: Row): ServerEntry => {
  const name = asString(asObject(config)["serverName"]) ?? ""
  const blank = { name, file: label, files: [], warnings: [], credentials: [] }
  return Either.match(decodeOutside(McpRow)(config), {
    onLeft: (error) => {
      const problems = [`${label}: ${describeParseError(error)}`]
      return { ...blank, transport: undefined, target: "", definition: undefined, problems }
    },
    onRight: (row) => {
      const definition = definitionOf(row, directory)
      const { endpoint } = definition
      const target = endpoint.transport === "stdio" ? endpoint.command : new URL(endpoint.url).origin
      return { ...blank, transport: endpoint.transport, target, definition, problems: [] }
    }
  })
}

const fromRow = (row: Row): Effect.Effect<ReadonlyArray<ServerEntry>, unknown, Settings> => {
  if (row.plugin.name === "mcp-client") return Effect.succeed([fromServerRow(row)])
  if (row.plugin.name !== "mcp-config") return Effect.succeed([])
  return Effect.flatMap(decodeOutside(McpConfig.Config)(row.config ?? {}), (selection) =>
    fromFiles(selection, row.directory ?? ".")
  )
}

/** The servers that a session started with these flags would get. No plugin is mounted, and no server is started. */
export const configuredServers = (flags: Partial<HostFlags>): Effect.Effect<ConfiguredServers, unknown, Scope.Scope> =>
  Effect.gen(function* () {
    const setup = yield* loadSetup(flags)
    const { document, values } = setup.profile
    const services = yield* Layer.build(Host.layer({ ...settingsOf(setup), presetRoots: yield* presetRootsOf(setup) }))
    return yield* Effect.gen(function* () {
      const files = yield* fromFiles({ files: setup.mcpConfig, workspace: true, pluginDirs: true }, ".")
      const profile =
        document !== undefined && values.plugins !== undefined ? yield* hostRows(document, ["plugins"]) : []
      const preset = yield* (yield* Presets).resolve((yield* Settings).preset).pipe(
        Effect.flatMap(({ rows }) => rows),
        Effect.catchIf(
          ({ reason }) => reason === "invalid",
          ({ message }) => Effect.as(warn(message), [])
        )
      )
      const rows = yield* Effect.forEach([...profile, ...preset], fromRow)
      return { entries: [...files, ...rows.flat()], connector: yield* McpConnector }
    }).pipe(Effect.provide(Catalog.layer), Effect.provide(services))
  })
