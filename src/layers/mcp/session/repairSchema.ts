import { isDeepStrictEqual } from "node:util"
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { JsonObject } from "../../../services/Message.js"
import { asObject, objectsIn, stringsIn, toText } from "../../shared/text/json.js"
import { safeName } from "../../shared/text/mcpToolName.js"
import { resolve } from "./schemaReference.js"

export interface Repaired {
  readonly schema: JsonObject
  /** The server's names for the arguments that had to be renamed, by the name that the model sees. */
  readonly renamed: ReadonlyMap<string, string>
}

const maxDepth = 64
const maxBytes = 128 * 1024
const maxFolds = 1_000

const types = ["object", "array", "string", "number", "integer", "boolean", "null"]
const unions = ["anyOf", "oneOf", "allOf"]
const schemaMaps = ["properties", "patternProperties", "$defs", "definitions"]
const schemaLists = [...unions, "prefixItems"]
const subschemas = ["items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"]
const refusedAtRoot = [...unions, "$ref", "not", "enum", "const", "if", "then", "else"]

const isTooDeep = (value: unknown, room: number): boolean =>
  Predicate.isObject(value) && (room === 0 || Object.values(value).some((inner) => isTooDeep(inner, room - 1)))

interface Fields {
  readonly properties: ReadonlyArray<readonly [string, unknown]>
  readonly required: ReadonlyArray<string>
}

/** One object that accepts whatever any branch at the root does. The server still checks its arguments. */
const foldRoot = (root: JsonObject): JsonObject => {
  let folds = 0
  const fieldsOf = (schema: JsonObject): Fields => {
    if (++folds > maxFolds) return { properties: [], required: [] }
    const all = objectsIn([resolve(root, schema["$ref"]), ...objectsIn(schema["allOf"])]).map(fieldsOf)
    const either = [...objectsIn(schema["anyOf"]), ...objectsIn(schema["oneOf"])].map(fieldsOf)
    const always = (either[0]?.required ?? []).filter((name) => either.every(({ required }) => required.includes(name)))
    return {
      properties: [
        ...Object.entries(asObject(schema["properties"])),
        ...[...all, ...either].flatMap((part) => part.properties)
      ],
      required: [...stringsIn(schema["required"]), ...all.flatMap((part) => part.required), ...always]
    }
  }
  const fields = fieldsOf(root)
  const forms = new Map<string, Array<unknown>>()
  for (const [name, form] of fields.properties) {
    const known = forms.get(name) ?? []
    if (!known.some((other) => isDeepStrictEqual(other, form))) forms.set(name, [...known, form])
  }
  const properties = Object.fromEntries(
    [...forms].map(([name, anyOf]) => [name, anyOf.length === 1 ? anyOf[0] : { anyOf }])
  )
  return {
    ...Record.filter(root, (_, keyword) => !refusedAtRoot.includes(keyword) && keyword !== "required"),
    type: "object",
    properties,
    ...(fields.required.length > 0 && { required: Arr.dedupe(fields.required) })
  }
}

/** Whether a keyword is an older draft's form or a plain mistake. Dropping it only ever makes the schema allow more. */
const isRefused = (root: JsonObject, keyword: string, value: unknown): boolean => {
  if (keyword === "default" || keyword === "const") return false
  if (value === null || keyword === "$schema") return true
  if (keyword === "type")
    return [value].flat().length === 0 || ![value].flat().every((type) => types.includes(toText(type)))
  if (keyword === "$ref") return !Predicate.isRecord(resolve(root, value))
  if (keyword === "required" || keyword === "examples") return !Array.isArray(value)
  if (keyword === "enum" || schemaLists.includes(keyword)) return !Array.isArray(value) || value.length === 0
  if (/^(exclusiveM|m)(in|ax)(imum|Length|Items)$/.test(keyword)) return typeof value !== "number"
  return ["title", "description", "pattern", "format"].includes(keyword) && typeof value !== "string"
}

const repairNode = (root: JsonObject, node: unknown): JsonObject => {
  const repair = (inner: unknown): JsonObject => repairNode(root, inner)
  const kept = Record.filter(asObject(node), (value, keyword) => !isRefused(root, keyword, value))
  const schema = Record.map(kept, (value, keyword) => {
    if (schemaMaps.includes(keyword)) return Record.map(asObject(value), repair)
    if (schemaLists.includes(keyword)) return [value].flat().map(repair)
    if (keyword === "required") return [...new Set(stringsIn(value))]
    if (keyword === "items") return repair(Array.isArray(value) ? { anyOf: value } : value)
    return subschemas.includes(keyword) && typeof value !== "boolean" ? repair(value) : value
  })
  const is = (type: string): boolean => [schema["type"]].flat().includes(type)
  return {
    ...schema,
    ...(is("object") && !("properties" in schema) && { properties: {} }),
    ...(is("array") && !("items" in schema) && { items: {} })
  }
}

/** Anthropic refuses an argument named like `$filter` or `ids[]`. */
const renameArguments = (schema: JsonObject): Repaired => {
  const shown = (name: string): string => safeName(name, /[^A-Za-z0-9_.-]/g)
  const properties = asObject(schema["properties"])
  const odd = Object.keys(properties).filter((name) => shown(name) !== name)
  const required = "required" in schema && { required: stringsIn(schema["required"]).map(shown) }
  return {
    schema: { ...schema, properties: Record.mapKeys(properties, shown), ...required },
    renamed: new Map(odd.map((name) => [shown(name), name]))
  }
}

/** A copy of a tool's input schema that providers accept, or why there can be none. */
export const repairSchema = (original: JsonObject): Either.Either<Repaired, string> => {
  if (isTooDeep(original, maxDepth)) return Either.left(`its input schema is nested more than ${maxDepth} deep.`)
  if (JSON.stringify(original).length > maxBytes) return Either.left(`its input schema is over ${maxBytes} bytes.`)
  if (![original["type"] ?? "object"].flat().includes("object")) {
    return Either.left("its input schema does not describe an object.")
  }
  const { schema, renamed } = renameArguments(foldRoot(original))
  return Either.right({ schema: repairNode(schema, schema), renamed })
}
