import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { JsonObject } from "../../../services/Message.js"
import { asObject } from "../../shared/text/json.js"
import { stringOr } from "../json.js"

const schemaMaps = ["properties", "$defs", "definitions"]
const subschemas = ["items", "prefixItems", "anyOf", "oneOf", "allOf"]

const resolves = (root: JsonObject, reference: string): boolean => {
  const [start, ...steps] = reference.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"))
  const follow = (node: unknown, step: string): unknown => (Predicate.hasProperty(node, step) ? node[step] : undefined)
  return start === "#" && steps.reduce(follow, root) !== undefined
}

/**
 * A tool's parameters without the forms for which llama.cpp or Ollama refuse a whole request. It only ever allows
 * more, and the tool still checks its arguments.
 */
export const portableSchema = (root: JsonObject): JsonObject => {
  const isRefused = (value: unknown, keyword: string): boolean =>
    (keyword === "required" && !Array.isArray(value)) ||
    (keyword === "pattern" && !/^\^.*\$$/.test(stringOr(value))) ||
    (keyword === "$ref" && !resolves(root, stringOr(value)))

  const convert = (schema: unknown): JsonObject =>
    Record.map(
      Record.filter(asObject(schema), (value, keyword) => !isRefused(value, keyword)),
      (value, keyword) => {
        if (schemaMaps.includes(keyword)) return Record.map(asObject(value), convert)
        if (!subschemas.includes(keyword)) return value
        return Array.isArray(value) ? value.map(convert) : convert(value)
      }
    )
  return convert(root)
}
