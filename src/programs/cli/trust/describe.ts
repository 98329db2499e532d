import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Jsonc from "jsonc-parser"
import * as Toml from "smol-toml"
import type { PresetFolder } from "../../../layers/presets/presetFolder.js"
import { parseMarkdown } from "../../../layers/shared/config/markdownFile.js"
import { outsideImports } from "../../../layers/plugins/instructions/imports.js"
import { inlineScriptsOf } from "../../../layers/plugins/skills/inlineShell.js"
import { defaultLimits } from "../../../services/Limits.js"
import type { SurveyItem, Survey } from "./survey.js"
import { toText } from "../../../layers/shared/text/json.js"

export interface Description {
  /** A path from the workspace, and what that is. */
  readonly title: string
  readonly runs: ReadonlyArray<string>
}

const kinds: Readonly<Record<SurveyItem["kind"], string>> = {
  "claude-code": "hooks, with --hooks claude-code",
  codex: "hooks, with --hooks codex",
  mcp: "MCP servers",
  skill: "hooks, once the skill is used",
  prompt: "runs these when it is used",
  instructions: "imports from outside the repository",
  preset: "a preset",
  named: "read by that preset"
}

const words = (value: unknown): string => [value ?? []].flat().map(toText).join(" ")

type ConfigFields = Record<string | symbol, unknown>

/** The variables whose values go out in a request's headers. */
const sentVariables = (fields: ConfigFields): Array<string> => {
  const placeholders = words([fields["headers"], fields["http_headers"]]).matchAll(/(?:\$\{?(?:env:)?|\{env:)(\w+)/g)
  const named = Predicate.isRecord(fields["env_http_headers"]) ? Object.values(fields["env_http_headers"]) : []
  return [...Array.from(placeholders, ([, name]) => name), ...named, fields["bearer_token_env_var"]]
    .filter(Predicate.isString)
    .map((name) => `$${name}`)
}

/** What one hook or server does. Variables can change what runs, so their names are shown. Values may be secret. */
const actionsOf = (fields: ConfigFields): Array<string> => {
  const { command, args, env, url, prompt, server, tool } = fields
  const variables = Predicate.isRecord(env) ? Object.keys(env).map((name) => `${name}=…`) : []
  const sent = sentVariables(fields)
  return [
    command !== undefined && [...variables, words(command), words(args)].join(" ").trim(),
    typeof url === "string" && `sends to ${url}${sent.length > 0 ? `, with ${sent.join(", ")}` : ""}`,
    typeof prompt === "string" && `asks the model: ${prompt}`,
    typeof server === "string" && `calls ${words(tool)} of ${server}`
  ].filter(Predicate.isString)
}

/**
 * Finds hooks and servers by their shape at any depth, so it misses none that a loader finds. `label` is the event or
 * server.
 */
const actionsIn = (value: unknown, label?: string): Array<string> => {
  if (Array.isArray(value)) return value.flatMap((each) => actionsIn(each, label))
  if (!Predicate.isRecord(value)) return []
  const own = actionsOf(value).map((action) => (label === undefined ? action : `${label}: ${action}`))
  const inner = Object.entries(value).flatMap(([key, each]) =>
    actionsIn(each, label ?? (["hooks", "mcpServers", "servers", "mcp"].includes(key) ? undefined : key))
  )
  return [...own, ...inner]
}

const hooksIn = (settings: unknown): Array<string> => {
  const { hooks, env } = Predicate.isRecord(settings) ? settings : { hooks: undefined, env: undefined }
  const variables = Predicate.isRecord(env) ? [`sets ${Object.keys(env).join(", ")} for hooks`] : []
  return [...actionsIn(hooks), ...variables]
}

const parseConfig = (text: string, file: string): unknown => {
  if (file.endsWith(".toml")) return Toml.parse(text)
  const errors: Array<Jsonc.ParseError> = []
  const value: unknown = Jsonc.parse(text, errors, { allowTrailingComma: true })
  if (errors.length > 0) throw new SyntaxError()
  return value
}

const presetRuns = ({ rows, problems }: PresetFolder, workspace: string): Array<string> => [
  ...rows.flatMap(({ source, config, secrets }) => [
    ...source.paths.map((file) => `loads ${path.relative(workspace, file)}`),
    ...actionsIn(config).map((action) =>
      [...secrets].reduce((text, [secret, mask]) => text.replaceAll(secret, () => mask), action)
    )
  ]),
  ...problems.map((problem) => `broken: ${problem}`)
]

const runsOf = (item: SurveyItem, workspace: string): Effect.Effect<Array<string>, unknown> => {
  if (item.kind === "preset") return Effect.try(() => presetRuns(item.preset, workspace))
  const { kind, text, path: file } = item
  if (kind === "instructions") {
    return Effect.sync(() => outsideImports(text, path.join(workspace, file), workspace).map((each) => `reads ${each}`))
  }
  if (kind === "prompt") {
    return Effect.map(parseMarkdown(text, file, defaultLimits), (markdown) => [
      ...hooksIn(markdown.frontmatter),
      ...inlineScriptsOf(markdown).map((script) => `in the sandbox: ${script}`)
    ])
  }
  const parsed: Effect.Effect<unknown, unknown> =
    kind === "skill"
      ? Effect.map(parseMarkdown(text, file, defaultLimits), ({ frontmatter }) => frontmatter)
      : Effect.try(() => parseConfig(text, file))
  return Effect.tryMap(parsed, {
    try: (value) => (kind === "mcp" || kind === "named" ? actionsIn(value) : hooksIn(value)),
    catch: (error) => error
  })
}

export const describeSurvey = ({ items, workspace }: Survey): Effect.Effect<Array<Description>> =>
  Effect.forEach(items, (item) =>
    runsOf(item, workspace).pipe(
      Effect.orElseSucceed(() => ["(This could not be summarised. Read it before you trust it.)"]),
      Effect.map((runs) => ({ title: `${item.path} (${kinds[item.kind]})`, runs }))
    )
  )
