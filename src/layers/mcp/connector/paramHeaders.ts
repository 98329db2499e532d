// Over HTTP, a modern server can mark a tool's arguments with `x-mcp-header`, so that a gateway can route by them.
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../../services/Message.js"
import { asObject, asString, objectsIn } from "../../shared/text/json.js"

const mark = "x-mcp-header"
const headerName = /^[\w!#$%&'*+.^`|~-]+$/
const headerTypes = ["string", "integer", "boolean"]
/** Keywords whose keys are names, and those whose values are data. Neither can hold a mark of its own. */
const schemaMaps = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"]
const dataKeywords = ["const", "default", "enum", "examples"]
/** A deeper schema is withheld from the model in any case. */
const maxDepth = 64

interface Marked {
  readonly schema: JsonObject
  /** Where the argument is. Absent if anything but `properties` leads to the schema. */
  readonly at: ReadonlyArray<string> | undefined
}

const markedIn = (schema: JsonObject, at: Marked["at"], depth: number): Array<Marked> => {
  if (depth > maxDepth) return []
  const inner = Object.entries(schema).flatMap(([keyword, value]) => {
    if (dataKeywords.includes(keyword)) return []
    if (!schemaMaps.includes(keyword))
      return objectsIn([value].flat()).flatMap((one) => markedIn(one, undefined, depth + 1))
    return Object.entries(asObject(value)).flatMap(([name, one]) =>
      markedIn(asObject(one), at && keyword === "properties" ? [...at, name] : undefined, depth + 1)
    )
  })
  return mark in schema ? [{ schema, at }, ...inner] : inner
}

/** Where each header's value is in the arguments, by the header's name. */
type Mirrored = ReadonlyMap<string, ReadonlyArray<string>>

/** On the left, why the tool cannot be offered. */
export const mirroredBy = (inputSchema: JsonObject): Either.Either<Mirrored, string> => {
  const mirrored = new Map<string, ReadonlyArray<string>>()
  for (const { schema, at } of markedIn(inputSchema, [], 0)) {
    const name = asString(schema[mark])?.toLowerCase() ?? ""
    const fault = (problem: string): Either.Either<never, string> =>
      Either.left(`its ${mark} ${JSON.stringify(schema[mark])} ${problem}.`)
    if (!headerName.test(name)) return fault("cannot be the name of a header")
    if (at === undefined || at.length === 0) return fault("is not on a plain property")
    if (!headerTypes.includes(asString(schema["type"]) ?? ""))
      return fault("is not on a string, an integer or a boolean")
    if (mirrored.has(name)) return fault("is given twice")
    mirrored.set(name, at)
  }
  return Either.right(mirrored)
}

/** What a header cannot carry unchanged goes in base64. */
const encode = (text: string): string =>
  /^[!-~]([\t -~]*[!-~])?$/.test(text) && !/^=\?base64\?.*\?=$/.test(text)
    ? text
    : `=?base64?${Buffer.from(text).toString("base64")}?=`

/** The marks of one connection's tools, as its lists gave them. */
export class ParamHeaders {
  readonly #byTool = new Map<unknown, Mirrored>()

  learn(page: JsonObject): void {
    for (const { name, inputSchema } of objectsIn(page["tools"])) {
      const mirrored = Either.getOrUndefined(mirroredBy(asObject(inputSchema)))
      if (mirrored?.size) this.#byTool.set(name, mirrored)
      else this.#byTool.delete(name)
    }
  }

  forCall({ name, arguments: args }: JsonObject): Record<string, string> {
    const headers = [...(this.#byTool.get(name) ?? [])].flatMap(([header, at]) => {
      const value = at.reduce((parent, key) => asObject(parent)[key], args)
      const isPlain = Predicate.isString(value) || Predicate.isNumber(value) || Predicate.isBoolean(value)
      return isPlain ? [[`mcp-param-${header}`, encode(String(value))] as const] : []
    })
    return Object.fromEntries(headers)
  }
}
