import * as Effect from "effect/Effect"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { retype } from "./retype.js"
import { didYouMean } from "../text/suggest.js"
import type { FieldPath, YamlDocument } from "./yamlFile.js"

const isPlain = (value: unknown): value is Readonly<Record<string, unknown>> =>
  Predicate.isRecord(value) && value.constructor === Object

/** A key with nothing after it, as when its entries are commented out, is an absent key. */
const withoutBlanks = (value: unknown): unknown => {
  if (Array.isArray(value)) return value.map(withoutBlanks)
  if (!isPlain(value)) return value
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, each]) => (each === null ? [] : [[key, withoutBlanks(each)]]))
  )
}

const describeIssues = (issues: ReadonlyArray<ParseResult.ArrayFormatterIssue>): string => {
  const [first] = issues
  if (first?._tag === "Missing") return "This key is required."
  if (first?._tag === "Unexpected") {
    const known = [...first.message.matchAll(/"([^"]+)"/g)].map(([, key = ""]) => key)
    return `Unknown key.${didYouMean(String(first.path.at(-1)), known) || ` Known keys: ${known.join(", ")}.`}`
  }
  // Each member of a union reports what it expected.
  const parts = issues.map(({ message }) => /^Expected (.*), actual ([^]*)$/.exec(message))
  const kinds = parts.map((part) => part?.[1]?.replace(/^(Readonly)?Array<.*/, "a list").replace(/^\{.*/, "a map"))
  const expected = [...new Set(kinds)].filter((kind) => kind !== undefined && kind !== "undefined")
  return expected.length === 0 ? `${first?.message}.` : `Expected ${expected.join(" or ")}, not ${parts.at(-1)?.[2]}.`
}

/** One value where a list is expected is a list of one. */
export const OneOrMany = <A, I>(item: Schema.Schema<A, I>): Schema.Schema<ReadonlyArray<A>, unknown> =>
  Schema.compose(
    Schema.transform(Schema.Unknown, Schema.Unknown, { decode: (value) => [value].flat(), encode: (value) => value }),
    Schema.Array(item),
    { strict: false }
  )

/** Decodes the map at `at`. Each fault is named with its line and field, and an unknown key with the nearest one. */
export const decodeDocument = <A, I>(
  schema: Schema.Schema<A, I>,
  document: YamlDocument,
  at: FieldPath = []
): Effect.Effect<A, ConfigError> => {
  const value = at.reduce((parent, key) => (Predicate.hasProperty(parent, key) ? parent[key] : null), document.value)
  const decode = decodeOutside(schema, { errors: "all", onExcessProperty: "error" })
  const written = withoutBlanks(value ?? {})
  const decoded = Effect.catchAll(decode(written), (error) => decode(retype(written, describeParseError(error))))
  return Effect.mapError(decoded, (error) => {
    const byField = new Map<string, Array<ParseResult.ArrayFormatterIssue>>()
    const issues = ParseResult.ArrayFormatter.formatErrorSync(error)
    for (const issue of issues.filter(({ message }) => !message.startsWith("Expected undefined,"))) {
      const field = issue.path.map(String).join("\0")
      byField.set(field, [...(byField.get(field) ?? []), issue])
    }
    const faults = [...byField.values()].map((found) =>
      document.errorAt([...at, ...(found[0]?.path ?? [])], describeIssues(found))
    )
    const [only, another] = faults
    return only && !another ? only : new ConfigError({ problem: faults.map(({ message }) => message).join("\n") })
  })
}
