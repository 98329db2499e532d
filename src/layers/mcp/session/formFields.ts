import * as Either from "effect/Either"
import type { JsonObject } from "../../../services/Message.js"
import type { Answer, Question } from "../../../services/Questions.js"
import { asObject, asString, objectsIn, stringsIn } from "../../shared/text/json.js"
import { formats } from "./formats.js"

/** One field of a server's form. */
export interface Field {
  readonly question: Question
  /** Nothing for a field that was left out. On the left, what to tell the person. */
  readonly read: (answer: Answer | undefined) => Either.Either<unknown, string>
}

export const isYes = (typed: string): boolean => /^(y|yes|ok|okay|sure|true)[.!]?$/i.test(typed.trim())
export const isNo = (typed: string): boolean => /^(n|no|false)[.!]?$/i.test(typed.trim())

/** The values on offer, by label. */
const choicesOf = (schema: JsonObject): Map<string, unknown> => {
  if (schema["type"] === "boolean") return new Map(Object.entries({ Yes: true, No: false }))
  if (schema["type"] === "array") return choicesOf(asObject(schema["items"]))
  const names = stringsIn(schema["enumNames"])
  return new Map<string, unknown>([
    ...stringsIn(schema["enum"]).map((value, index) => [names[index] ?? value, value] as const),
    ...objectsIn(schema["oneOf"] ?? schema["anyOf"]).map(
      (choice) => [asString(choice["title"]) ?? String(choice["const"]), choice["const"]] as const
    )
  ])
}

const bounded = <A>(
  value: A,
  size: number,
  [min, max]: readonly [unknown, unknown],
  unit: string
): Either.Either<A, string> => {
  if (typeof min === "number" && size < min) return Either.left(`Give at least ${min}${unit}.`)
  return typeof max === "number" && size > max ? Either.left(`Give at most ${max}${unit}.`) : Either.right(value)
}

const readTyped = (schema: JsonObject, typed: string): Either.Either<unknown, string> => {
  const { type, minimum, maximum, minLength, maxLength } = schema
  const format = formats.get(schema["format"])
  if (format !== undefined && !format.fits(typed)) return Either.left(`Give ${format.wanted}.`)
  if (type !== "number" && type !== "integer")
    return bounded(typed, [...typed].length, [minLength, maxLength], " characters")
  const value = Number(typed)
  if (type === "integer" && !Number.isInteger(value)) return Either.left("Give a whole number, such as 42.")
  return Number.isFinite(value)
    ? bounded(value, value, [minimum, maximum], "")
    : Either.left("Give a number, such as 1.5.")
}

/** A choice that was typed out, and not picked. */
const readChoice = (
  schema: JsonObject,
  choices: Map<string, unknown>,
  typed: string
): Either.Either<unknown, string> => {
  if (schema["type"] === "boolean" && (isYes(typed) || isNo(typed))) return Either.right(isYes(typed))
  const fitting = [...choices].filter(([label]) => label.toLowerCase() === typed.trim().toLowerCase())
  return schema["type"] !== "array" && fitting.length === 1
    ? Either.right(fitting[0]?.[1])
    : Either.left("Choose from the list.")
}

const fieldOf = (id: string, schema: JsonObject, required: boolean, header: string): Field => {
  const choices = choicesOf(schema)
  const multiSelect = schema["type"] === "array"
  const fallback = schema["default"] === undefined ? undefined : `default: ${JSON.stringify(schema["default"])}`
  const note = fallback ?? (required ? undefined : "optional")
  const words = [asString(schema["title"]) ?? id, asString(schema["description"])].filter(Boolean).join(": ")
  return {
    question: {
      id,
      header,
      question: note === undefined ? words : `${words} (${note})`,
      ...(choices.size > 0 && { options: [...choices.keys()].map((label) => ({ label })), multiSelect })
    },
    read: ({ selected, custom } = { id, selected: [] }) => {
      if (custom !== undefined)
        return choices.size > 0
          ? readChoice(schema, choices, custom)
          : readTyped(schema, formats.has(schema["format"]) ? custom.trim() : custom)
      const values = selected.map((label) => choices.get(label))
      if (values.length === 0)
        return note === undefined ? Either.left("This needs an answer.") : Either.right(schema["default"])
      return multiSelect
        ? bounded(values, values.length, [schema["minItems"], schema["maxItems"]], " choices")
        : Either.right(values[0])
    }
  }
}

export const fieldsOf = (form: JsonObject, header: string): Array<Field> =>
  Object.entries(asObject(form["properties"])).map(([id, schema]) =>
    fieldOf(id, asObject(schema), stringsIn(form["required"]).includes(id), header)
  )
