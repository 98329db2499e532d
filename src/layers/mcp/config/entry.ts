import * as os from "node:os"
import * as path from "node:path"
import { parseEnv } from "node:util"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import type { HttpEndpoint } from "../../../services/McpConnector.js"
import type { FieldPath } from "../../shared/config/yamlFile.js"
import { readConfigFile } from "../../shared/config/configFile.js"
import { asObject, asString } from "../../shared/text/json.js"
import type { ServerDefinition } from "../ServerDefinition.js"
import { headerFault, oauthFault, policyOf, urlFault } from "./fields.js"
import type { Variables } from "./Variables.js"
import type { WrittenEntry } from "./writtenEntry.js"

export interface EntryContext {
  readonly file: string
  readonly variables: Variables
  /** Codex expands nothing in its files. */
  readonly expands: boolean
  /** Where relative paths start. */
  readonly base: string
  readonly maxBytes: number
  /** Variables for the server that its own `env` can override. */
  readonly env: Readonly<Record<string, string>>
  /** Gets each further file that the entry loads. */
  readonly onFile: (file: string) => void
}

const stdioKeys = ["command", "args", "env", "env_vars", "envFile", "cwd"] as const
const httpKeys = [
  "url",
  "headers",
  "http_headers",
  "env_http_headers",
  "bearer_token_env_var",
  "oauth",
  "auth",
  "scopes"
] as const

export const isRemote = ({ type, transport = type, command, url }: WrittenEntry): boolean =>
  transport === undefined ? command === undefined && url !== undefined : transport !== "stdio"

/** The keys that belong to the other transport. */
export const foreignKeys = (entry: WrittenEntry): Array<string> =>
  (isRemote(entry) ? stdioKeys : httpKeys).filter((key) => entry[key] !== undefined)

const expanded = ({ variables, expands }: EntryContext, text: string, ...at: FieldPath): string =>
  expands ? variables.expand(text, at) : text

const expandedValues = (
  context: EntryContext,
  entry: WrittenEntry,
  key: "env" | "headers" | "http_headers"
): Record<string, string> =>
  Record.map(Record.filter(entry[key] ?? {}, Predicate.isString), (value, name) => expanded(context, value, key, name))

const fromHome = (file: string): string => file.replace(/^~(?=\/|$)/, () => os.homedir())

const readEnvFile = (context: EntryContext, written: string): Effect.Effect<Record<string, string>> =>
  Effect.gen(function* () {
    const { variables } = context
    const file = path.resolve(context.base, fromHome(expanded(context, written, "envFile")))
    const read = yield* Effect.either(readConfigFile(file, context.maxBytes))
    const text = read._tag === "Right" ? read.right : undefined
    // Show the path as it was written, since the system's error has it with its variables expanded.
    const cause = read._tag === "Left" ? read.left.problem.replaceAll(file, () => written) : "There is no such file."
    if (text === undefined) variables.fault(["envFile"], `${written} cannot be read. ${cause}`)
    else context.onFile(file)
    const env = Record.filter(asObject(parseEnv(text ?? "")), Predicate.isString)
    for (const [name, value] of Object.entries(env)) variables.secrets[`\${${name}}`] = Redacted.make(value)
    return env
  })

const stdioEndpoint = (entry: WrittenEntry, context: EntryContext): Effect.Effect<ServerDefinition["endpoint"]> =>
  Effect.gen(function* () {
    const { variables } = context
    if (!entry.command?.trim()) variables.fault(["command"], 'Give a "command" to run, or a "url".')
    if (entry.sandboxEnabled)
      variables.fault(["sandboxEnabled"], "Bridle runs MCP servers outside its sandbox. Remove this key to allow that.")
    const forwarded = Object.fromEntries(
      (entry.env_vars ?? []).map((name) => [name, variables.optional(name, ["env", name])])
    )
    return {
      transport: "stdio",
      command: fromHome(expanded(context, entry.command ?? "", "command").trim()),
      args: (entry.args ?? []).map((arg, index) => expanded(context, arg, "args", index)),
      env: {
        ...context.env,
        ...(entry.envFile !== undefined && (yield* readEnvFile(context, entry.envFile))),
        ...Record.filter(forwarded, Predicate.isString),
        ...expandedValues(context, entry, "env")
      },
      cwd: entry.cwd ? path.resolve(context.base, fromHome(expanded(context, entry.cwd, "cwd"))) : undefined
    }
  })

const httpEndpoint = (entry: WrittenEntry, context: EntryContext): HttpEndpoint => {
  const { variables } = context
  const url = expanded(context, entry.url ?? "", "url").trim()
  const fault = variables.faults.length === 0 ? urlFault(url) : undefined
  if (fault !== undefined) variables.fault(["url"], fault)

  const bearer = entry.bearer_token_env_var
  const fromVariables = Record.map(entry.env_http_headers ?? {}, (name, header) =>
    name === null ? undefined : variables.optional(name, ["env_http_headers", header])
  )
  const headers = {
    ...expandedValues(context, entry, "headers"),
    ...expandedValues(context, entry, "http_headers"),
    ...Record.filter(fromVariables, Predicate.isString),
    ...(bearer !== undefined && { Authorization: `Bearer ${variables.required(bearer, ["bearer_token_env_var"])}` })
  }
  for (const [name, value] of Object.entries(headers)) {
    const problem = headerFault(name, value)
    if (problem !== undefined) variables.fault(["headers", name], problem)
  }

  const { oauth = {}, auth = {} } = entry
  const optional = (text: string | undefined, key: string): string | undefined =>
    text && expanded(context, text, "oauth", key)
  const client = {
    ...oauth,
    clientId: optional(oauth.clientId ?? auth.CLIENT_ID, "clientId"),
    clientSecret: optional(oauth.clientSecret ?? auth.CLIENT_SECRET, "clientSecret"),
    privateKey: optional(oauth.privateKey, "privateKey"),
    issuer: optional(oauth.issuer, "issuer"),
    scopes: oauth.scopes ?? auth.scopes ?? entry.scopes
  }
  const unusable = variables.faults.length === 0 ? oauthFault(client) : undefined
  if (unusable !== undefined) variables.fault(["oauth"], unusable)
  return { transport: "streamable-http", url, headers, oauth: client }
}

const checkTransport = (entry: WrittenEntry, variables: Variables): void => {
  const key = entry.transport === undefined ? "type" : "transport"
  const type = entry[key]
  if (type === "sse") {
    variables.fault(
      [key],
      'The old HTTP+SSE transport is not supported. Use "http" with the Streamable HTTP address, often /mcp.'
    )
  } else if (type !== undefined && !/^(stdio|http|streamable[-_]?http)$/i.test(type)) {
    variables.fault([key], 'Use "stdio" or "http".')
  } else if (type === undefined && entry.command !== undefined && entry.url !== undefined) {
    variables.fault(["url"], 'Give a "command" or a "url", not both.')
  }
}

const milliseconds = (seconds: number | undefined): number | undefined => seconds && seconds * 1_000

/** The definition is of use only if `context.variables` has no faults afterwards. */
export const definitionOf = (
  name: string,
  entry: WrittenEntry,
  context: EntryContext
): Effect.Effect<ServerDefinition> =>
  Effect.gen(function* () {
    const { variables } = context
    checkTransport(entry, variables)
    const endpoint = isRemote(entry) ? httpEndpoint(entry, context) : yield* stdioEndpoint(entry, context)
    return {
      name,
      endpoint,
      source: context.file,
      secrets: variables.secrets,
      lifetime: entry.lifetime ?? (isRemote(entry) && !variables.usesWorkspace ? "preset" : "workspace"),
      configFolder: path.dirname(context.file),
      required: entry.required ?? false,
      includeTools: entry.enabled_tools,
      excludeTools: entry.disabled_tools,
      listing: {
        toolSearch: entry.toolSearch,
        pinnedTools: entry.pinnedTools,
        description: asString(entry.description)
      },
      policy: policyOf({
        startupTimeout: milliseconds(entry.startup_timeout_sec) ?? entry.startup_timeout_ms,
        callTimeout: milliseconds(entry.tool_timeout_sec)
      })
    }
  })
