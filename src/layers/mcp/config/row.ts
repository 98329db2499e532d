import * as path from "node:path"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type { ServerDefinition } from "../ServerDefinition.js"
import { backoff, defaultDelays } from "../supervisor/policy.js"
import {
  headerFault,
  Lifetime,
  Names,
  oauthFault,
  oauthFields,
  policyOf,
  Text,
  ToolSearch,
  urlFault
} from "./fields.js"

const { optional } = Schema

const Positive = Schema.Number.pipe(Schema.positive())

const Values = Schema.Record({
  key: Schema.String,
  value: Schema.Union(Text, Schema.RedactedFromSelf(Schema.String)).annotations({
    message: () => ({ message: "Expected text.", override: true })
  })
}).annotations({ message: () => "Expected names, each with its value." })

const Reconnect = Schema.Struct({
  enabled: optional(Schema.Boolean),
  initialDelayMs: optional(Positive),
  maxDelayMs: optional(Positive),
  maxAttempts: optional(Schema.Int.pipe(Schema.greaterThanOrEqualTo(1)))
})
  .annotations({ parseOptions: { onExcessProperty: "error" } })
  .pipe(
    Schema.filter(
      ({ initialDelayMs = defaultDelays.initialDelayMs, maxDelayMs = defaultDelays.maxDelayMs }) =>
        initialDelayMs <= maxDelayMs || `initialDelayMs (${initialDelayMs}) is over maxDelayMs (${maxDelayMs}).`
    )
  )

const Fields = Schema.Struct({
  serverName: Schema.String.pipe(
    Schema.pattern(/^[A-Za-z0-9_-]{1,32}$/, { message: () => 'Use 1 to 32 letters, digits, "_" or "-".' })
  ),
  transport: optional(Schema.Literal("stdio", "streamable-http")),
  command: optional(Schema.NonEmptyString),
  args: optional(Schema.Array(Text)),
  env: optional(Values),
  cwd: optional(Schema.String),
  url: optional(Schema.String),
  headers: optional(Values),
  oauth: optional(Schema.Struct(oauthFields)),
  lifetime: optional(Lifetime),
  includeTools: optional(Names),
  excludeTools: optional(Names),
  toolSearch: optional(ToolSearch),
  pinnedTools: optional(Names),
  description: optional(Schema.String),
  failOnStartupError: optional(Schema.Boolean),
  startupTimeoutMs: optional(Positive),
  toolCallTimeoutMs: optional(Positive),
  maxToolCallMs: optional(Positive),
  healthCheckIntervalMs: optional(Schema.Number.pipe(Schema.greaterThanOrEqualTo(1_000))),
  maxInstructionBytes: optional(Schema.Int.pipe(Schema.positive())),
  reconnect: optional(Reconnect)
})
type Fields = typeof Fields.Type

const plain = (values: Fields["env"] = {}): Record<string, string> =>
  Record.map(values, (value) => (Redacted.isRedacted(value) ? Redacted.value(value) : value))

const isHttp = ({ transport, url }: Fields): boolean =>
  transport ? transport === "streamable-http" : url !== undefined

const faultsOf = (row: Fields): Array<Schema.FilterIssue> => {
  const [needed, foreign] = isHttp(row)
    ? (["url", ["command", "args", "env", "cwd"]] as const)
    : (["command", ["url", "headers", "oauth"]] as const)
  const faults: Array<readonly [Array<string>, string | undefined | false]> = [
    [[needed], row[needed] === undefined && "is missing"],
    [["url"], row.url !== undefined && urlFault(row.url)],
    [["oauth"], oauthFault(row.oauth)],
    ...foreign.map((key): [Array<string>, string | false] => [
      [key],
      row[key] !== undefined && `A server with a ${needed} has no use for this.`
    ]),
    ...Object.entries(plain(row.headers)).map(([name, value]): [Array<string>, string | undefined] => [
      ["headers", name],
      headerFault(name, value)
    ])
  ]
  return faults.flatMap(([at, message]) => (message ? [{ path: at, message }] : []))
}

/** The config of an `mcp-client` row. */
export const McpRow = Fields.pipe(Schema.filter(faultsOf))
export type McpRow = typeof McpRow.Type

/** `folder` is where the row was written. */
export const definitionOf = (row: McpRow, folder: string): ServerDefinition => {
  const { command = "", args = [], cwd, url = "", oauth, reconnect } = row
  const marked = Object.entries({ ...row.env, ...row.headers }).flatMap(([name, value]) =>
    Predicate.isString(value) ? [] : [[`[${name}]`, value] as const]
  )
  return {
    name: row.serverName,
    endpoint: isHttp(row)
      ? { transport: "streamable-http", url, headers: plain(row.headers), oauth }
      : { transport: "stdio", command, args, env: plain(row.env), cwd: cwd ? path.resolve(folder, cwd) : undefined },
    secrets: Object.fromEntries(marked),
    lifetime: row.lifetime ?? (isHttp(row) ? "preset" : "workspace"),
    configFolder: folder,
    required: row.failOnStartupError ?? false,
    includeTools: row.includeTools,
    excludeTools: row.excludeTools,
    maxInstructionBytes: row.maxInstructionBytes,
    listing: { toolSearch: row.toolSearch, pinnedTools: row.pinnedTools, description: row.description },
    backoffSettings: reconnect,
    policy: policyOf({
      backoff: reconnect && (reconnect.enabled === false ? Schedule.stop : backoff(reconnect)),
      startupTimeout: row.startupTimeoutMs,
      callTimeout: row.toolCallTimeoutMs,
      maxCallTime: row.maxToolCallMs,
      healthCheckInterval: row.healthCheckIntervalMs
    })
  }
}
