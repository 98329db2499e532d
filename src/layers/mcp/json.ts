import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../services/Message.js"

/** The objects in a value that should be an array of them. */
export const objectsIn = (value: unknown): Array<JsonObject> =>
  Array.isArray(value) ? value.filter(Predicate.isRecord) : []

export const stringsIn = (value: unknown): Array<string> =>
  Array.isArray(value) ? value.filter(Predicate.isString) : []

export const asObject = (value: unknown): JsonObject => (Predicate.isRecord(value) ? value : {})

export const asString = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined)

export const parseJson = (text: string): unknown => {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}
