// Turns the options of `createHost` into those of the one host that there is.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as QuestionsLive from "../../layers/requests/QuestionsLive.js"
import { describeError } from "../../layers/shared/text/describeError.js"
import { Approval, type Deferral } from "../../services/Approval.js"
import { ConfigError } from "../../services/ConfigError.js"
import { explainWrongEffect, notEffect4 } from "../../services/effect/effect4.js"
import type { Notice } from "../../services/Notices.js"
import type { Settings } from "../../services/Settings.js"
import type { ModelDefinition } from "../../services/Models.js"
import * as Plugin from "../../services/Plugin.js"
import type * as Preset from "../../services/Preset.js"
import { rowsOf } from "../../services/Presets.js"
import { type Answer, type DeferringProvider, QuestionError } from "../../services/Questions.js"
import { Registry } from "../../services/Registry.js"
import type { Session } from "../../services/Session.js"
import type { Sessions } from "../../services/Sessions.js"
import type { Attachments } from "../../services/Attachments.js"
import { assemble } from "../host/assemble.js"
import { checkKeys, checkNested, permissionKeys } from "./options.js"
import { callUser, currentCaller } from "./run.js"
import type * as Promises from "./types.js"

export type Options = Promises.HostOptions<Promises.Tool<never>, Readonly<Record<string, Promises.Agent>>, object>

const agentKeys = ["instructions", "tools", "plugins", "mcpServers", "mcpFiles", "claudeCodeHooks", "codexHooks"]

const hostKeys = [
  ...agentKeys,
  "model",
  "models",
  "presets",
  "presetRoots",
  "preset",
  "home",
  "database",
  "workspace",
  "requireOwner",
  "limits",
  "approve",
  "ask",
  "onNotice",
  "fakes",
  ...permissionKeys
]

const demand = <A>(value: unknown, fits: (value: unknown) => value is A, message: string): A => {
  if (fits(value)) return value
  throw new TypeError(message)
}

const isModel = (value: unknown): value is ModelDefinition =>
  Predicate.hasProperty(value, "connect") && Effect.isEffect(value.connect)

export const modelOf = (model: Promises.ModelDefinition): ModelDefinition =>
  demand(model, isModel, "A model must come from Model, as in Model.deepseek(name) or Model.fromAiSdk(model).")

const isPart = (value: unknown): value is Preset.Part => Plugin.isPlugin(value) || Predicate.isTagged(value, "Tool")

const isOverride = (value: unknown): value is Layer.Layer<never, unknown> => Layer.isLayer(value)

const instructing = (name: string, order: number, text: string): Plugin.Any =>
  Plugin.make({ name, standing: Layer.scopedDiscard(Registry.section({ name, order, text })) })

/**
 * Throws on a plugin's config warnings. A program may never see a warning, and an unknown key could turn a guard off.
 */
const strictly = (plugin: Plugin.Any, where: string): Plugin.Any => {
  const configured = plugin.configure(plugin.config)
  const [fault] = Either.isLeft(configured) ? [configured.left] : configured.right.warnings
  if (fault !== undefined) throw new TypeError(`${where}: ${fault}`)
  return plugin
}

/** MCP and hooks load only for an agent that has some. */
const pluginsOf = async (agent: Promises.Agent, level: "host" | "preset"): Promise<Array<Plugin.Any>> => {
  const { instructions, tools = [], plugins = [], mcpServers = {}, mcpFiles, claudeCodeHooks, codexHooks } = agent
  if (!Array.isArray(tools)) throw new TypeError('"tools" must be a list. Each tool has its own name.')
  const parts = [...tools, ...plugins].map((part) =>
    demand(
      notEffect4(part, "A tool or plugin"),
      isPart,
      'Each of "tools" must come from tool(name, options), and each of "plugins" must be a plugin.'
    )
  )
  if (instructions !== undefined)
    parts.push(instructing(`${level}-instructions`, level === "host" ? 1 : 2, instructions))
  for (const [serverName, server] of Object.entries(mcpServers)) {
    const McpClient = await import("../../layers/mcp/McpClient.js")
    parts.push(strictly(McpClient.server({ ...server, serverName }), `MCP server "${serverName}"`))
  }
  if (mcpFiles) parts.push((await import("../../layers/mcp/McpConfig.js")).configFiles({ files: mcpFiles }))
  if (claudeCodeHooks ?? codexHooks) {
    const { claudeCode, codex } = await import("../../layers/hooks/plugins.js")
    if (claudeCodeHooks) parts.push(strictly(claudeCode.with(claudeCodeHooks), '"claudeCodeHooks"'))
    if (codexHooks) parts.push(strictly(codex.with(codexHooks), '"codexHooks"'))
  }
  return Plugin.fromParts(parts)
}

const presetOf = async ([id, agent]: readonly [string, Promises.Agent]): Promise<Preset.Any> => {
  checkKeys(agent, agentKeys, `Preset "${id}"`)
  return { _tag: "Preset", id, plugins: await pluginsOf(agent, "preset") }
}

const answering = <Request, A>(
  answerer: "defer" | ((request: Request, caller: Promises.CallOrigin<object>) => A | PromiseLike<A>),
  name: string
): ((request: Request) => Effect.Effect<A | Deferral, unknown, Session>) => {
  if (answerer === "defer") return () => Effect.succeed({ outcome: "deferred" } as const)
  if (typeof answerer !== "function") throw new TypeError(`"${name}" must be a function, or "defer".`)
  return (request: Request) =>
    Effect.flatMap(currentCaller, (caller) => callUser((signal) => answerer(request, { ...caller, signal })))
}

const overridesOf = async (options: Options): Promise<Array<Layer.Layer<never, unknown, Settings>>> => {
  const { approve, ask, database, fakes = [] } = options
  const overrides: Array<Layer.Layer<never, unknown, Settings>> = []
  if (approve !== undefined) overrides.push(Approval.layer(answering(approve, "approve")))
  if (ask !== undefined) {
    const answer = answering(ask, "ask")
    // A provider runs in the asking session's context, though its type does not say so.
    const provider: DeferringProvider = ({ questions }) =>
      Effect.mapError(
        answer(questions) as Effect.Effect<ReadonlyArray<Answer> | Deferral, unknown>,
        (error) => new QuestionError({ code: "NO_PROVIDER", message: describeError(error) })
      )
    overrides.push(QuestionsLive.layerWith(provider))
  }
  if ("database" in options) {
    // Otherwise an unset environment variable would silently keep every session in memory.
    if (typeof database !== "string") throw new TypeError('"database" must be a URL. Leave it out to use none.')
    const { layer } = await import("../host/cluster/DatabaseLive.js").catch(explainWrongEffect)
    overrides.push(
      Layer.mapError(layer(Redacted.make(database)), (error) =>
        error._tag === "ConfigError" ? new ConfigError({ field: "database", problem: error.problem }) : error
      )
    )
  }
  const message = 'Each of "fakes" must come from "bridle/testing", as in FakeShell.make().'
  return [...overrides, ...fakes.map(({ layer }) => demand(layer, isOverride, message))]
}

export const hostLayer = async (options: Options): Promise<Layer.Layer<Sessions | Attachments, unknown>> => {
  checkKeys(options, hostKeys, "createHost")
  checkNested(options, "host")
  const { model, models, onNotice, presets = {} } = options
  const settings = {
    ...options,
    model: model && modelOf(model),
    models: models?.map(modelOf),
    // With no preset of its own the host would fall back on `standard`, which has a shell.
    presets: await Promise.all(Object.entries({ ...presets, plain: presets["plain"] ?? {} }).map(presetOf)),
    onNotice: onNotice && ((notice: Notice) => Effect.ignoreLogged(callUser(() => onNotice(notice))))
  }
  const rows = rowsOf(await pluginsOf(options, "host"))
  const overrides = (await overridesOf(options)).reduce((all, next) => Layer.merge(all, next), Layer.empty)
  return assemble(settings, Effect.succeed(rows), overrides)
}
