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

/** Keeps the model's commands from the loaded files, and from the variables that hold the servers' credentials. */
const guard = ({ entries }: Survey): Effect.Effect<void, never, Registry | Settings | Scope.Scope> =>
  Effect.gen(function* () {
    if (entries.length === 0) return
    const registry = yield* Registry
    const { passEnv } = yield* Settings
    const files = [...new Set(entries.flatMap((entry) => entry.files))]
    yield* registry.sandboxPaths({ protect: files, hide: files })
    const withheld = entries.flatMap(({ credentials }) => credentials).filter((name) => !passEnv.shell.includes(name))
    yield* registry.shellEnv(Object.fromEntries(withheld.map((name) => [name, ""])))
  })

const make = (policy: Partial<McpPolicy>): Plugin.Configurable<Selection, never, HostingNeeds> => {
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
      yield* guard(found)
      if (session.parent === undefined) yield* Effect.forEach(warningsOf(found), Notices.warn)
      return definitionsIn(found)
    })
    const atStart = definitionsIn(yield* survey({ ...sources, workspace: false }, settings.workspace))
    yield* hostServers({ definitions, atStart })
  })

  return Plugin.make({
    name: "mcp-config",
    config: Config,
    standing: (selection) => Layer.scopedDiscard(start(selection))
  })
}

export const plugin: Plugin.Configurable<Selection, never, HostingNeeds> = make({})

/** The servers in the config files of Claude Code, Claude Desktop, Cursor, VS Code or Codex. `policy` beats the files. */
export const configFiles = (
  selection: Selection,
  policy: Partial<McpPolicy> = {}
): Plugin.Plugin<never, HostingNeeds> => make(policy).with(selection)
