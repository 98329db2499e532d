import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../../services/Message.js"
import { asString } from "../../shared/text/json.js"

/** What a `$ref` points to, if that is inside the schema. */
export const resolve = (root: JsonObject, reference: unknown): unknown => {
  const [start, ...steps] = (asString(reference) ?? "").split("/")
  const follow = (node: unknown, step: string): unknown => {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~")
    return Predicate.hasProperty(node, key) ? node[key] : undefined
  }
  return start === "#" ? steps.reduce(follow, root) : undefined
}
