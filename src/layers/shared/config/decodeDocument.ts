import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type ParseFault, parseFaults } from "../../../services/effect/parseFaults.js"
import { decodeOutside } from "../../../services/decoding.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { retype, typesWantedBy } from "./retype.js"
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

/** All the faults are of one field. */
const describeFaults = (faults: ReadonlyArray<ParseFault>): string => {
  const [first] = faults
  if (first?._tag === "Missing") return "This key is required."
  if (first?._tag === "Unexpected") {
    const { known, path } = first
    return `Unknown key.${didYouMean(String(path.at(-1)), known) || ` Known keys: ${known.join(", ")}.`}`
  }
  const mismatches = faults.filter((fault) => fault._tag === "Mismatch")
  if (mismatches.length === 0 && first?._tag === "Described") return `${first.message}.`
  const expected = new Set(mismatches.map((fault) => fault.expected))
  return `Expected ${[...expected].join(" or ")}, not ${mismatches.at(-1)?.actual}.`
}

/** Every invalid optional field also reports "expected undefined", which is only noise. */
const wantsUndefined = (fault: ParseFault): boolean => fault._tag === "Mismatch" && fault.expected === "undefined"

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
  const decoded = Effect.catchAll(decode(written), (error) => decode(retype(written, typesWantedBy(error))))
  return Effect.mapError(decoded, (error) => {
    const byField = new Map<string, Array<ParseFault>>()
    for (const fault of parseFaults(error).filter((each) => !wantsUndefined(each))) {
      const field = fault.path.map(String).join("\0")
      byField.set(field, [...(byField.get(field) ?? []), fault])
    }
    const faults = [...byField.values()].map((found) =>
      document.errorAt([...at, ...(found[0]?.path ?? [])], describeFaults(found))
    )
    const [only, another] = faults
    return only && !another ? only : new ConfigError({ problem: faults.map(({ message }) => message).join("\n") })
  })
}
