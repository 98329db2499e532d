import * as fs from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { ConfigError } from "../../services/ConfigError.js"
import type { McpPolicy } from "../../services/McpSupervisor.js"
import { Notices } from "../../services/Notices.js"
import * as Plugin from "../../services/Plugin.js"
import { Registry } from "../../services/Registry.js"
import { Session } from "../../services/Session.js"
import { Settings } from "../../services/Settings.js"
import { ToolSearch } from "./config/fields.js"
import { presetRows } from "./config/presetRows.js"
import {
  describeSkipped,
  type FixedSources,
  readSources,
  rereadSources,
  type Selection,
  survey,
  type ServerSurvey
} from "./config/sources.js"
import { type HostingNeeds, hostServers } from "./hosting/hostServers.js"
import type { Configured } from "./hosting/ServerRoster.js"
import { misconfigured } from "./ServerDefinition.js"

export const Config: Schema.Schema<Selection> = Schema.Struct({
  files: Schema.optional(Schema.Array(Schema.String)),
  workspace: Schema.optional(Schema.Boolean),
  pluginDirs: Schema.optional(Schema.Boolean),
  toolSearch: Schema.optional(ToolSearch)
})

const warningsOf = ({ entries, problems, skipped }: ServerSurvey): Array<string> => [
  ...(skipped === undefined ? [] : [describeSkipped(skipped)]),
  ...problems,
  ...entries.flatMap((entry) => [
    ...entry.problems.map((problem) => `MCP server ${entry.name} is not loaded. ${problem}`),
    ...entry.warnings
  ])
]

const withholdCredentials = ({ entries }: ServerSurvey): Effect.Effect<void, never, Settings> =>
  Effect.flatMap(Settings, ({ withholdEnv }) => withholdEnv(entries.flatMap(({ credentials }) => credentials)))

const hideFiles = ({ entries }: ServerSurvey): Effect.Effect<void, never, Registry | Scope.Scope> => {
  const files = [...new Set(entries.flatMap((entry) => entry.files))]
  return files.length === 0 ? Effect.void : Registry.sandboxPaths({ protect: files, hide: files })
}

/** Run this in a plugin's session part, since those all run before the session's first hook or server starts. */
const withholdWorkspaceCredentials = ({
  workspace = false
}: Selection): Effect.Effect<void, never, Session | Settings> =>
  Effect.flatMap(Session, (session) =>
    Effect.flatMap(survey({ named: [], plugins: [], faults: [], workspace }, session.workspace), withholdCredentials)
  )

export type ConfigPlugin = Plugin.Configurable<Selection, never, HostingNeeds, never, Session | Settings>

const makeDataFolders = ({ plugins }: FixedSources): Effect.Effect<void> =>
  Effect.forEach(
    plugins,
    ({ document, plugin }) => {
      const data = JSON.stringify(document.value).includes("PLUGIN_DATA") ? plugin?.data : undefined
      return data === undefined
        ? Effect.void
        : Effect.ignore(Effect.tryPromise(() => fs.mkdir(data, { recursive: true, mode: 0o700 })))
    },
    { discard: true }
  )

const contentOf = ({ named, plugins, faults }: FixedSources): string =>
  JSON.stringify([
    [...named, ...plugins].map(({ document }) => [document.file, document.value]),
    faults.map(({ message }) => message)
  ])

/** A preset's trust covers the files that it names, so they are not read again unless the preset still loads. */
const readAgain = (selection: Selection, base: string): Effect.Effect<FixedSources, never, Registry | Settings> =>
  Effect.gen(function* () {
    const now = yield* rereadSources(selection, base)
    const rows = yield* Effect.either((yield* presetRows) ?? Effect.void)
    if (rows._tag === "Right") return now
    const refused = now.named.map(({ document: { file } }) => new ConfigError({ file, problem: rows.left }))
    return { ...now, named: [], faults: [...now.faults, ...refused] }
  })

const make = (policy: Partial<McpPolicy>): ConfigPlugin => {
  const configuredBy = ({ entries, unusable }: ServerSurvey): Configured => ({
    definitions: entries.flatMap(({ definition, problems, name, file: source, transport }) => {
      if (definition !== undefined) return [{ ...definition, policy: { ...definition.policy, ...policy } }]
      const entry = { name, source, transport, lifetime: "workspace" } as const
      return problems.length > 0 ? [misconfigured(entry, problems.join("\n"))] : []
    }),
    unusable
  })

  const start = Effect.fnUntraced(function* (selection: Selection) {
    const base = (yield* Registry).origin.directory ?? process.cwd()
    const standing = yield* Effect.context<Registry | Settings>()
    let sources = yield* Effect.tap(readSources(selection, base), makeDataFolders)
    const reload = Effect.gen(function* () {
      const before = contentOf(sources)
      sources = yield* Effect.tap(readAgain(selection, base), makeDataFolders)
      return contentOf(sources) !== before
    })
    const surveyOf = (workspace: string): Effect.Effect<ServerSurvey, never, Settings> =>
      Effect.suspend(() => Effect.tap(survey(sources, workspace), withholdCredentials))
    const inSession = Effect.gen(function* () {
      const session = yield* Session
      const found = yield* surveyOf(session.workspace)
      yield* hideFiles(found)
      if (session.parent === undefined) yield* Effect.forEach(warningsOf(found), Notices.warn)
      return configuredBy(found)
    })
    const fixed = yield* survey({ ...sources, workspace: false }, (yield* Settings).workspace)
    yield* withholdCredentials(fixed)
    const { toolSearch } = selection
    if (toolSearch !== undefined) yield* Registry.on("mcp/tool-search", () => Effect.succeed(toolSearch))
    yield* hostServers({
      inSession,
      inWorkspace: (workspace) => Effect.provide(Effect.map(surveyOf(workspace), configuredBy), standing),
      reload: Effect.provide(reload, standing),
      atStart: configuredBy(fixed).definitions
    })
  })

  return Plugin.make({
    name: "mcp-config",
    config: Config,
    standing: (selection) => Layer.scopedDiscard(start(selection)),
    session: (selection) => Layer.effectDiscard(withholdWorkspaceCredentials(selection))
  })
}

export const plugin: ConfigPlugin = make({})

/** The servers in the config files of Claude Code, Claude Desktop, Cursor, VS Code or Codex. `policy` beats the files. */
export const configFiles = (
  selection: Selection,
  policy: Partial<McpPolicy> = {}
): Plugin.Plugin<never, HostingNeeds, never, Session | Settings> => make(policy).with(selection)
