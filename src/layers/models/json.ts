import type { JsonObject } from "../../services/Message.js"
import { asObject, parseJson } from "../shared/text/json.js"
import { nestsTooDeeply } from "../shared/text/nesting.js"

// Replies are checked by hand, field by field: a Schema for each chunk more than doubles the cost of a stream.

export const stringOr = (value: unknown): string => (typeof value === "string" ? value : "")

export const numberOr = (value: unknown): number | undefined => (typeof value === "number" ? value : undefined)

/** JSON with U+FFFD for each lone surrogate. Providers refuse the escape that `JSON.stringify` writes for one. */
export const wellFormedJson = (value: unknown): string => {
  const text = JSON.stringify(value)
  return text.includes("\\ud") ? text.replace(/(\\\\)|\\ud[89a-f]../g, (_, slash?: string) => slash ?? "\ufffd") : text
}

/** A call's arguments as they are replayed. Anything but a JSON object would spoil every later request. */
export const replayedArguments = (text: string): JsonObject => {
  const value = parseJson(text)
  return nestsTooDeeply(value) ? {} : asObject(value)
}
