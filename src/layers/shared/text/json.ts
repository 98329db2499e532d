/** For JSON that is read field by field, where a value of the wrong type counts as none. */
import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../../services/Message.js"

/** `undefined` if the text is not JSON. */
export const parseJson = (text: string): unknown => {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

export const parseObject = (text: string): JsonObject | undefined => {
  const value = parseJson(text)
  return Predicate.isRecord(value) ? value : undefined
}

export const asObject = (value: unknown): JsonObject => (Predicate.isRecord(value) ? value : {})

export const asList = (value: unknown): ReadonlyArray<unknown> => (Array.isArray(value) ? value : [])

export const asString = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined)

/** Unlike `String`, it takes any JSON: that throws on an object with a key named `toString`. */
export const toText = (value: unknown): string => asString(value) ?? JSON.stringify(value) ?? ""

export const objectsIn = (value: unknown): Array<JsonObject> => asList(value).filter(Predicate.isRecord)

export const stringsIn = (value: unknown): Array<string> => asList(value).filter(Predicate.isString)

export const withoutNullish = (object: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => Predicate.isNotNullable(value)))
