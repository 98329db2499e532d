/**
 * Checks the shape of a tool's structured result. A full validator would compile a server's schema and run its
 * patterns, with which one server could hold up the whole host. What is not understood here allows anything.
 */
import { isDeepStrictEqual } from "node:util"
import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../../services/Message.js"
import { oneLine } from "../../shared/text/clip.js"
import { asList, asObject, stringsIn } from "../../shared/text/json.js"
import { resolve } from "./schemaReference.js"

const maxSteps = 200_000
const maxDepth = 128

const isType: ReadonlyMap<string, (value: unknown) => boolean> = new Map(
  Object.entries({
    object: Predicate.isRecord,
    array: Array.isArray,
    string: Predicate.isString,
    number: Predicate.isNumber,
    integer: Number.isInteger,
    boolean: Predicate.isBoolean,
    null: Predicate.isNull
  })
)

/** A schema that refers to something it lacks is no promise that a result has structured content. */
const dangles = (root: JsonObject, node: unknown = root, room: number = maxDepth): boolean =>
  room > 0 &&
  Predicate.isObject(node) &&
  Object.entries(node).some(([key, inner]) =>
    key === "$ref" && typeof inner === "string" ? resolve(root, inner) === undefined : dangles(root, inner, room - 1)
  )

/** The first thing about `structured` that does not fit, if there is one. */
export const outputFault = (root: JsonObject, structured: unknown): string | undefined => {
  let steps = 0
  const spend = (count: number): boolean => (steps += count) <= maxSteps

  const check = (schema: unknown, value: unknown, at: string, depth: number): string | undefined => {
    if (!spend(1) || depth > maxDepth) return undefined
    if (!Predicate.isRecord(schema)) return schema === false ? `${at} is not allowed` : undefined
    const inner = (part: unknown, of = value, where = at): string | undefined => check(part, of, where, depth + 1)
    const first = <A>(
      items: ReadonlyArray<A>,
      faultOf: (item: A, index: number) => string | undefined
    ): string | undefined => {
      for (const [index, item] of items.entries()) {
        const fault = spend(1) ? faultOf(item, index) : undefined
        if (fault !== undefined || steps > maxSteps) return fault
      }
      return undefined
    }

    const types = stringsIn([schema["type"], schema["nullable"] === true && "type" in schema && "null"].flat())
    const choices = "const" in schema ? [schema["const"]] : asList(schema["enum"])
    const required = stringsIn(schema["required"])
    if (!spend(types.length + choices.length + asList(schema["required"]).length)) return undefined
    if (types.length > 0 && !types.some((type) => isType.get(type)?.(value) ?? true))
      return `${at} is not of type ${types.join(" or ")}`
    if (choices.length > 0 && !choices.some((choice) => isDeepStrictEqual(choice, value)))
      return `${at} is none of the allowed values`

    const fits = (branches: ReadonlyArray<unknown>): boolean =>
      branches.length === 0 || !spend(branches.length) || branches.some((branch) => inner(branch) === undefined)
    if (!fits(asList(schema["anyOf"])) || !fits(asList(schema["oneOf"]))) return `${at} fits none of the allowed forms`
    const fault = inner(resolve(root, schema["$ref"])) ?? first(asList(schema["allOf"]), (part) => inner(part))
    if (fault !== undefined) return fault

    if (Array.isArray(value)) {
      return "prefixItems" in schema
        ? undefined
        : first(value, (item, index) => inner(schema["items"], item, `${at}[${index}]`))
    }
    if (!Predicate.isRecord(value)) return undefined
    const missing = required.find((key) => !Object.hasOwn(value, key))
    if (missing !== undefined) return `${at}.${missing} is missing`
    const properties = asObject(schema["properties"])
    const others = "patternProperties" in schema ? true : schema["additionalProperties"]
    return first(Object.keys(value), (key) =>
      inner(Object.hasOwn(properties, key) ? properties[key] : others, value[key], `${at}.${key}`)
    )
  }

  if (structured === undefined) return dangles(root) ? undefined : "structuredContent is missing"
  const fault = check(root, structured, "structuredContent", 0)
  return fault && oneLine(fault, 300)
}
