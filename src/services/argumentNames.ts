import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import type { JsonObject } from "./Message.js"

/**
 * The tool's own name for an argument, or a function from its value to the arguments that say the same. The function
 * also gets the arguments beside it, and gives undefined if the tool has no such thing.
 */
export type Alias = string | ((value: unknown, beside: JsonObject) => JsonObject | undefined)

/** What to do with a name that a tool's parameters lack. A field of a list's items is written `todos.activeForm`. */
export interface OtherNames {
  /** These are renamed before any listener or rule sees the call. */
  readonly aliases?: Readonly<Record<string, Alias>> | undefined
  /** Every other name is refused. For these, the refusal ends with the sentence given. */
  readonly advice?: Readonly<Record<string, string>> | undefined
}

const own = <A>(table: Readonly<Record<string, A>> | undefined, key: string): A | undefined =>
  table !== undefined && Object.hasOwn(table, key) ? table[key] : undefined

const objectAt = (value: unknown, key: string): JsonObject | undefined => {
  const found = Predicate.isRecord(value) ? own(value, key) : undefined
  return Predicate.isRecord(found) ? found : undefined
}

/** Gives `args` itself if no name changes. An unknown argument whose value is null is dropped. */
export const renameArguments = (
  args: JsonObject,
  jsonSchema: JsonObject,
  { aliases }: OtherNames
): Either.Either<JsonObject, string> => {
  const faults: Array<string> = []
  let isRenamed = false

  const visit = (given: JsonObject, schema: unknown, prefix: string): JsonObject => {
    const known = objectAt(schema, "properties")
    if (known === undefined) return given
    const result = new Map<string, unknown>()
    for (const [name, value] of Object.entries(given)) {
      if (Object.hasOwn(known, name)) {
        const items = objectAt(known[name], "items")
        const inner = (item: unknown): unknown => (Predicate.isRecord(item) ? visit(item, items, `${name}.`) : item)
        result.set(name, Array.isArray(value) ? value.map(inner) : value)
      }
    }
    for (const [name, value] of Object.entries(given)) {
      if (Object.hasOwn(known, name)) continue
      const alias = own(aliases, prefix + name)
      const meant = Predicate.isNullable(value)
        ? {}
        : typeof alias === "string"
          ? { [alias]: value }
          : alias?.(value, given)
      if (meant === undefined || Object.keys(meant).some((key) => !Object.hasOwn(known, key))) {
        // An empty Struct takes any object, so its Schema would not refuse this.
        if (Object.keys(known).length === 0) faults.push(`${name}: is unexpected. This tool takes no arguments.`)
        result.set(name, value)
        continue
      }
      isRenamed = true
      for (const [key, each] of Object.entries(meant)) {
        if ((result.get(key) ?? each) !== each)
          faults.push(`${name}: means ${key}, which has another value. Give only ${key}.`)
        result.set(key, each)
      }
    }
    return Object.fromEntries(result)
  }

  const renamed = visit(args, jsonSchema, "")
  return faults.length > 0 ? Either.left(faults.join("\n")) : Either.right(isRenamed ? renamed : args)
}

/** One line for each field at fault, with the right name for an unknown one. */
export const describeFaults = (error: ParseResult.ParseError, { advice }: OtherNames): string =>
  ParseResult.ArrayFormatter.formatErrorSync(error)
    .map(({ _tag, path, message }) => {
      const hint = own(advice, path.filter(Predicate.isString).join("."))
      const said = _tag === "Unexpected" && hint !== undefined ? `is not an argument. ${hint}` : message
      return path.length === 0 ? said : `${path.join(".")}: ${said}`
    })
    .join("\n")
