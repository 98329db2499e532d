import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import type { JsonObject } from "../../../services/Message.js"

const Type = Schema.Literal("string", "number", "integer", "boolean", "null", "array", "object")
const Count = Schema.NonNegativeInt

/** No `pattern`: a plugin's regular expression would run outside its sandbox. */
const Keywords = Schema.partial(
  Schema.Struct({
    type: Schema.Union(Type, Schema.NonEmptyArray(Type)),
    enum: Schema.NonEmptyArray(Schema.Unknown),
    const: Schema.Unknown,
    minimum: Schema.Number,
    maximum: Schema.Number,
    minLength: Count,
    maxLength: Count,
    minItems: Count,
    maxItems: Count,
    title: Schema.String,
    description: Schema.String,
    format: Schema.String,
    default: Schema.Unknown,
    examples: Schema.Array(Schema.Unknown),
    $schema: Schema.String,
    required: Schema.Union(Schema.Boolean, Schema.Array(Schema.String)),
    properties: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
    additionalProperties: Schema.Unknown,
    items: Schema.Unknown,
    oneOf: Schema.NonEmptyArray(Schema.Unknown),
    anyOf: Schema.NonEmptyArray(Schema.Unknown)
  })
)

type Nested = "required" | "properties" | "additionalProperties" | "items" | "oneOf" | "anyOf"

/** The part of JSON Schema that a dynamic tool may use. Every keyword that constrains is checked. */
export type JsonSchema = Omit<typeof Keywords.Type, Nested> & {
  readonly required?: ReadonlyArray<string>
  readonly properties?: Readonly<Record<string, JsonSchema>>
  readonly additionalProperties?: boolean | JsonSchema
  readonly items?: JsonSchema
  readonly oneOf?: ReadonlyArray<JsonSchema>
  readonly anyOf?: ReadonlyArray<JsonSchema>
}

const decodeKeywords = decodeOutside(Keywords, { onExcessProperty: "error" })
const maxDepth = 32

const isRequired = (property: unknown): boolean =>
  Predicate.hasProperty(property, "required") && property.required === true

/**
 * Checks a schema, and turns each inline `required: true` into the standard list. A provider refuses a whole request
 * for one bad schema, which would leave the model unable to stop the plugin.
 */
export const standardSchema = (given: unknown, path: string, depth = 0): Either.Either<JsonSchema, string> =>
  Either.gen(function* () {
    if (depth > maxDepth) return yield* Either.left(`${path} is more than ${maxDepth} levels deep.`)
    if (!Predicate.isRecord(given)) return yield* Either.left(`${path} must be a schema, such as { type: 'string' }.`)
    const {
      required,
      properties,
      additionalProperties,
      items,
      oneOf,
      anyOf,
      $schema: _,
      ...plain
    } = yield* Either.mapLeft(decodeKeywords(given), (error) => `${path}.${describeParseError(error)}`)

    const inner = (schema: unknown, key: string | number): Either.Either<JsonSchema, string> =>
      standardSchema(schema, `${path}.${key}`, depth + 1)
    const members = Object.entries(properties ?? {})
    const names = new Set(typeof required === "object" ? required : [])
    for (const [name, property] of members) if (isRequired(property)) names.add(name)
    const checked = members.map(([name, property]) => Either.map(inner(property, name), (schema) => [name, schema]))

    return {
      ...plain,
      ...(properties && { properties: Object.fromEntries(yield* Either.all(checked)) }),
      ...(names.size > 0 && { required: [...names] }),
      ...(additionalProperties !== undefined && {
        additionalProperties:
          typeof additionalProperties === "boolean"
            ? additionalProperties
            : yield* inner(additionalProperties, "additionalProperties")
      }),
      // Some providers refuse an array without `items`.
      ...((items !== undefined || plain.type?.includes("array")) && { items: yield* inner(items ?? {}, "items") }),
      ...(oneOf && { oneOf: yield* Either.all(oneOf.map(inner)) }),
      ...(anyOf && { anyOf: yield* Either.all(anyOf.map(inner)) })
    }
  })

/** From a JSON Schema object, or a map of its properties. */
export const parametersSchema = (given: JsonObject = {}): Either.Either<JsonSchema, string> =>
  standardSchema(
    typeof given["type"] === "string" ? { properties: {}, ...given } : { type: "object", properties: given },
    "parameters"
  ).pipe(
    Either.filterOrLeft(
      (root) => root.type === "object" && ["oneOf", "anyOf", "enum", "const"].every((keyword) => !(keyword in root)),
      () => "parameters must describe one object."
    )
  )
