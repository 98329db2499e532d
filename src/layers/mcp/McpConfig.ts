import * as fs from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { McpPolicy } from "../../services/McpSupervisor.js"
import { Notices } from "../../services/Notices.js"
import * as Plugin from "../../services/Plugin.js"
import { Registry } from "../../services/Registry.js"
import { Session } from "../../services/Session.js"
import { Settings } from "../../services/Settings.js"
import { describeSkipped, readSources, type Selection, survey, type Survey } from "./config/sources.js"
import { type HostingNeeds, hostServers } from "./hosting.js"
import type { ServerDefinition } from "./ServerDefinition.js"

export const Config: Schema.Schema<Selection> = Schema.Struct({
  files: Schema.optional(Schema.Array(Schema.String)),
  workspace: Schema.optional(Schema.Boolean),
  pluginDirs: Schema.optional(Schema.Boolean)
})

const warningsOf = ({ entries, problems, skipped }: Survey): Array<string> => [
  ...(skipped === undefined ? [] : [describeSkipped(skipped)]),
  ...problems,
  ...entries.flatMap((entry) => [
    ...entry.problems.map((problem) => `MCP server ${entry.name} is not loaded. ${problem}`),
    ...entry.warnings
  ])
]

const withholdCredentials = ({ entries }: Survey): Effect.Effect<void, never, Settings> =>
  Effect.flatMap(Settings, ({ withholdEnv }) => withholdEnv(entries.flatMap(({ credentials }) => credentials)))

const hideFiles = ({ entries }: Survey): Effect.Effect<void, never, Registry | Scope.Scope> => {
  const files = [...new Set(entries.flatMap((entry) => entry.files))]
  return files.length === 0 ? Effect.void : Registry.sandboxPaths({ protect: files, hide: files })
}

/** In a session part, since those all come before the session's first hook or server starts. */
const withholdWorkspaceCredentials = ({
  workspace = false
}: Selection): Effect.Effect<void, never, Session | Settings> =>
  Effect.flatMap(Session, (session) =>
    Effect.flatMap(survey({ named: [], plugins: [], problems: [], workspace }, session.workspace), withholdCredentials)
  )

export type ConfigPlugin = Plugin.Configurable<Selection, never, HostingNeeds, never, Session | Settings>

const make = (policy: Partial<McpPolicy>): ConfigPlugin => {
  const definitionsIn = ({ entries }: Survey): Array<ServerDefinition> =>
    entries.flatMap(({ definition }) =>
      definition ? [{ ...definition, policy: { ...definition.policy, ...policy } }] : []
    )

  const start = Effect.fnUntraced(function* (selection: Selection) {
    const { origin } = yield* Registry
    const settings = yield* Settings
    const sources = yield* readSources(selection, origin.directory ?? ".")
    for (const { document, plugin } of sources.plugins) {
      const data = JSON.stringify(document.value).includes("PLUGIN_DATA") ? plugin?.data : undefined
      if (data !== undefined)
        yield* Effect.ignore(Effect.tryPromise(() => fs.mkdir(data, { recursive: true, mode: 0o700 })))
    }
    const definitions = Effect.gen(function* () {
      const session = yield* Session
      const found = yield* survey(sources, session.workspace)
      yield* withholdCredentials(found)
      yield* hideFiles(found)
      if (session.parent === undefined) yield* Effect.forEach(warningsOf(found), Notices.warn)
      return definitionsIn(found)
    })
    const fixed = yield* survey({ ...sources, workspace: false }, settings.workspace)
    yield* withholdCredentials(fixed)
    yield* hostServers({ definitions, atStart: definitionsIn(fixed) })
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
