import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { decodeOutside } from "../../../services/decoding.js"
import { didYouMean } from "../../shared/text/suggest.js"
import { Lifetime, Names, oauthFields, Text, ToolSearch } from "./fields.js"
import type { Fault } from "./Variables.js"

/** An error says what was expected and never what was found, which may be a secret. */
const optional = <A, I>(
  schema: Schema.Schema<A, I>,
  expected: string
): Schema.optionalWith<Schema.Schema<A, I>, { exact: true }> =>
  Schema.optionalWith(schema.annotations({ message: () => ({ message: expected, override: true }) }), { exact: true })

const text = optional(Schema.String, "Expected text.")
const flag = optional(Schema.Boolean, "Expected true or false.")
const names = optional(Names, "Expected a list of names.")
const time = optional(
  Schema.Union(Schema.Number, Schema.NumberFromString).pipe(Schema.positive()),
  "Expected a number above 0."
)
const values = optional(
  Schema.Record({ key: Schema.String, value: Schema.NullOr(Text) }),
  "Expected an object of names, each with its text."
)

/** The keys of Claude Code, Claude Desktop, Cursor, VS Code and Codex together, and Bridle's own from `lifetime` on. */
const WrittenEntry = Schema.Struct({
  type: text,
  transport: text,
  command: text,
  args: optional(Schema.Array(Text), "Expected a list with one text for each argument."),
  env: values,
  env_vars: names,
  envFile: text,
  cwd: text,
  sandboxEnabled: flag,
  url: text,
  headers: values,
  http_headers: values,
  env_http_headers: values,
  bearer_token_env_var: text,
  oauth: optional(Schema.Struct(oauthFields), `Expected an object of ${Object.keys(oauthFields).join(", ")}.`),
  auth: optional(
    Schema.Struct({ CLIENT_ID: text, CLIENT_SECRET: text, scopes: names }),
    "Expected an object of CLIENT_ID, CLIENT_SECRET, scopes."
  ),
  scopes: names,
  enabled: flag,
  disabled: flag,
  required: flag,
  enabled_tools: names,
  disabled_tools: names,
  startup_timeout_sec: time,
  startup_timeout_ms: time,
  tool_timeout_sec: time,
  lifetime: optional(Lifetime, 'Use "preset", "workspace" or "session".'),
  toolSearch: optional(ToolSearch, 'Use "auto", "always" or "never".'),
  pinnedTools: names,
  description: Schema.optional(Schema.Unknown)
})
export type WrittenEntry = typeof WrittenEntry.Type

const knownKeys = Object.keys(WrittenEntry.fields)
/** These describe a server to people, and change nothing. */
const labelKeys = ["name", "gallery", "version"]

export const unusedKeys = (value: unknown): Array<Fault> => {
  const entry = Predicate.isRecord(value) ? value : {}
  const unused = (at: Array<string>, object: unknown, known: Array<string>): Array<Fault> =>
    Object.keys(Predicate.isRecord(object) ? object : {})
      .filter((key) => !known.includes(key))
      .map((key) => ({ at: [...at, key], problem: `This key is not used.${didYouMean(key, known)}` }))
  return [
    ...unused([], entry, [...knownKeys, ...labelKeys]),
    ...unused(["oauth"], entry["oauth"], Object.keys(oauthFields))
  ]
}

export const decodeEntry = (value: unknown): Either.Either<WrittenEntry, Array<Fault>> =>
  Predicate.isRecord(value)
    ? Either.mapLeft(
        decodeOutside(WrittenEntry, { errors: "all" })(Record.filter(value, Predicate.isNotNull)),
        (error) =>
          ParseResult.ArrayFormatter.formatErrorSync(error).map(({ path, message }) => ({
            at: path.map(String),
            problem: message
          }))
      )
    : Either.left([{ at: [], problem: 'Expected an object with a "command" or a "url".' }])
