import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../../services/Message.js"
import { oneLine } from "../../shared/text/clip.js"
import { mismatch } from "../../shared/text/mismatch.js"
import { resolve } from "./schemaReference.js"

const maxSteps = 200_000
const maxDepth = 128

/**
 * Whether the schema has a `$ref` to something that it lacks. Such a schema does not make structured content required.
 */
const dangles = (root: JsonObject, node: unknown = root, room: number = maxDepth): boolean =>
  room > 0 &&
  Predicate.isObject(node) &&
  Object.entries(node).some(([key, inner]) =>
    key === "$ref" && typeof inner === "string" ? resolve(root, inner) === undefined : dangles(root, inner, room - 1)
  )

/**
 * The first thing about the shape of a tool's structured result that does not fit, if there is one. A full validator
 * would compile a server's schema and run its patterns, with which one server could hold up the whole host.
 */
export const outputFault = (root: JsonObject, structured: unknown): string | undefined => {
  if (structured === undefined) return dangles(root) ? undefined : "structuredContent is missing"
  const fault = mismatch(root, structured, "structuredContent", { resolve: (to) => resolve(root, to), maxSteps })
  return fault && oneLine(fault, 300)
}
