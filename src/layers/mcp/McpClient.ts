import * as path from "node:path"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as ParseResult from "effect/ParseResult"
import type * as Scope from "effect/Scope"
import { ConfigError } from "../../services/ConfigError.js"
import { decodeOutside, describeParseError } from "../../services/decoding.js"
import type { HandlerNeeds } from "../../services/Lifetime.js"
import type { McpPolicy } from "../../services/McpSupervisor.js"
import { Notices } from "../../services/Notices.js"
import * as Plugin from "../../services/Plugin.js"
import type { Row } from "../../services/Presets.js"
import { Registry, type RegistryService } from "../../services/Registry.js"
import { Session } from "../../services/Session.js"
import { Settings } from "../../services/Settings.js"
import { describeError } from "../shared/text/describeError.js"
import { asObject } from "../shared/text/json.js"
import { presetRows } from "./config/presetRows.js"
import { definitionOf, McpRow } from "./config/row.js"
import { credentialVariables } from "./credentials.js"
import { type HostingNeeds, hostServers } from "./hosting/hostServers.js"
import type { Configured } from "./hosting/ServerRoster.js"
import { sectionNameOf } from "./instructions.js"
import { halted, type ServerDefinition } from "./ServerDefinition.js"
import { defaultPolicy } from "./supervisor/policy.js"

/** The keys of an `mcp-client` row. */
export type ServerConfig = typeof McpRow.Encoded

declare module "../../services/ExtensionPoints.js" {
  interface ExtensionPoints {
    /** Runs the Effect that `server` was given, with the session's services. Only the plugin with this key answers. */
    "mcp/config": { readonly input: symbol; readonly output: Either.Either<unknown, string> }
  }
}

const name = "mcp-client"

/** For a server that is configured in code, the program is the config file. */
const programFolder = (): string => path.dirname(process.argv[1] ?? process.execPath)

const sourceOf = ({ preset, directory }: RegistryService["origin"]): string => {
  const list = preset === undefined ? "the host's plugins" : `preset ${preset}`
  return directory === undefined ? `${list}, in the program` : `${list}, in ${directory}`
}

const define = (row: McpRow, policy: Partial<McpPolicy>): Effect.Effect<ServerDefinition, never, Registry | Settings> =>
  Effect.gen(function* () {
    const { origin } = yield* Registry
    const written = definitionOf(row, origin.directory ?? programFolder())
    yield* (yield* Settings).withholdEnv(credentialVariables(written))
    return { ...written, source: sourceOf(origin), policy: { ...written.policy, ...policy } }
  })

/** Finds the server again in its preset's current rows. Gives none if its row is gone, and a halted one on an error. */
const findAgain = (
  first: ServerDefinition,
  rows: Effect.Effect<ReadonlyArray<Row>, string>
): Effect.Effect<Array<ServerDefinition>, never, Registry | Settings> =>
  Effect.gen(function* () {
    const row = (yield* rows).find(
      ({ plugin, config }) => plugin.name === name && asObject(config)["serverName"] === first.name
    )
    if (row === undefined) return []
    const decoded = decodeOutside(McpRow)(row.config)
    return [yield* define(yield* Either.mapLeft(decoded, (error) => `${row.label}: ${describeParseError(error)}`), {})]
  }).pipe(Effect.catchAll((problem) => Effect.succeed([halted(first, problem)])))

const make = (
  policy: Partial<McpPolicy>,
  { isRow }: { readonly isRow: boolean }
): Plugin.Configurable<ServerConfig, never, HostingNeeds> =>
  Plugin.make({
    name,
    config: McpRow,
    standing: (row) =>
      Layer.scopedDiscard(
        Effect.gen(function* () {
          // An empty section reserves the server's name, so a second row of that name fails. Each session overrides it
          // with the real instructions.
          yield* Effect.mapError(
            Registry.section({ name: sectionNameOf(row.serverName), text: "" }),
            () =>
              new ConfigError({ field: "serverName", problem: `An earlier server is named "${row.serverName}" too.` })
          )
          const first = yield* define(row, policy)
          const rows = isRow ? yield* presetRows : undefined
          const context = yield* Effect.context<Registry | Settings>()
          let definitions = [first]
          const current = Effect.sync(() => ({ definitions }))
          const reload =
            rows &&
            Effect.map(Effect.provide(findAgain(first, rows), context), (found) => {
              definitions = found
              return true
            })
          yield* hostServers({ inSession: current, inWorkspace: () => current, reload, atStart: definitions })
        })
      )
  })

export const plugin: Plugin.Configurable<ServerConfig, never, HostingNeeds> = make({}, { isRow: true })

/** Says which fields are at fault and not what is in them, which may be a tenant's secret. */
const describeFaults = (error: ParseResult.ParseError): string => {
  const fields = ParseResult.ArrayFormatter.formatErrorSync(error).map((issue) => issue.path.join(".") || "the whole")
  return `These of its fields are missing or not valid: ${[...new Set(fields)].join(", ")}.`
}

const perSession = <E, R>(
  config: Effect.Effect<ServerConfig, E, R>,
  policy: Partial<McpPolicy>
): Plugin.Plugin<never, HostingNeeds | HandlerNeeds<R>> => {
  const start: Effect.Effect<void, unknown, Scope.Scope | HostingNeeds | HandlerNeeds<R>> = Effect.gen(function* () {
    const key = Symbol()
    const limit = policy.startupTimeout ?? defaultPolicy.startupTimeout
    const timely = Effect.timeoutFail(Effect.interruptible(config), {
      duration: limit,
      onTimeout: () => new Error(`It did not finish in ${Duration.format(limit)}.`)
    })
    const outcome = Effect.matchCause(timely, {
      onSuccess: Either.right,
      onFailure: (cause) => Either.left(describeError(Cause.squash(cause)))
    })
    // The config runs as a listener, so that the compiler and the mount see which of a session's services it needs.
    yield* Registry.on<"mcp/config", R>("mcp/config", (asked) => (asked === key ? outcome : Effect.void))
    const inSession = Effect.gen(function* () {
      const [given = Either.left("It was interrupted.")] = yield* (yield* Session).emit("mcp/config", key)
      const row = yield* Either.flatMap(given, (value) =>
        Either.mapLeft(decodeOutside(McpRow, { errors: "all" })(value), describeFaults)
      )
      return { definitions: [yield* define({ ...row, lifetime: row.lifetime ?? "workspace" }, policy)] }
    }).pipe(
      Effect.catchAll((why) =>
        Effect.as(Notices.warn(`An MCP server is left out, since its config failed for this session. ${why}`), {
          definitions: []
        } satisfies Configured)
      )
    )
    yield* hostServers({ inSession, atStart: [] })
  })
  return Plugin.make({ name, standing: Layer.scopedDiscard(start) })
}

/**
 * One MCP server whose config depends on the session, such as on its tenant. The Effect runs when a session starts,
 * and again on Reconnect. Sessions share a connection only if their configs are the same in every key.
 */
export function server<E, R>(
  config: Effect.Effect<ServerConfig, E, R>,
  policy?: Partial<McpPolicy>
): Plugin.Plugin<never, HostingNeeds | HandlerNeeds<R>>
/** One MCP server, for a preset or the host. `policy` beats the config, and can hold a `Schedule` of your own. */
export function server(config: ServerConfig, policy?: Partial<McpPolicy>): Plugin.Plugin<never, HostingNeeds>
export function server(
  config: ServerConfig | Effect.Effect<ServerConfig, unknown, unknown>,
  policy: Partial<McpPolicy> = {}
): Plugin.Any {
  return Effect.isEffect(config) ? perSession(config, policy) : make(policy, { isRow: false }).with(config)
}
