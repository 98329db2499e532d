// Brings a Standard Schema (zod, valibot, arktype, Effect 4) to the pipeline, which decodes with Effect 3.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { JsonObject } from "../../../services/Message.js"
import { describeError } from "../text/describeError.js"

/** On the left, one line for each field at fault. */
type Verdict<A> = Either.Either<A, string>

/** A value that passed, or the verdict to come from a schema that checks asynchronously. */
export type Checked<A> = { readonly value: A } | { readonly later: Promise<Verdict<A>> }

export const isStandard = (value: unknown): value is StandardSchemaV1 => Predicate.hasProperty(value, "~standard")

export const demandStandard = (schema: unknown, what: string): void => {
  if (isStandard(schema) && typeof schema["~standard"].validate === "function") return
  throw new TypeError(
    `${what} must be a Standard Schema, as zod 4, valibot and arktype make. ` +
      "Put an Effect 4 Schema through Schema.toStandardSchemaV1 and Schema.toStandardJSONSchemaV1."
  )
}

const keysOf = ({ path = [] }: StandardSchemaV1.Issue): Array<PropertyKey> =>
  Array.from(path, (segment) => (typeof segment === "object" ? segment.key : segment))

const verdictOf = <A>(result: StandardSchemaV1.Result<A>): Verdict<A> => {
  if (!result.issues) return Either.right(result.value)
  const lineOf = (issue: StandardSchemaV1.Issue): string =>
    issue.path?.length ? `${keysOf(issue).map(String).join(".")}: ${issue.message}` : issue.message
  return Either.left(Array.from(result.issues, lineOf).join("\n"))
}

const withoutNullAt = (value: unknown, [key, ...rest]: ReadonlyArray<PropertyKey>): unknown => {
  if (Array.isArray(value)) return value.map((item, index) => (index === key ? withoutNullAt(item, rest) : item))
  if (!Predicate.isRecord(value) || typeof key !== "string" || !Object.hasOwn(value, key)) return value
  const { [key]: inner, ...others } = value
  return inner === null ? others : { ...value, [key]: withoutNullAt(inner, rest) }
}

/**
 * Effect 4's JSON Schema allows null in an optional field, but its validator refuses it. So retry without the nulls.
 */
const validate = <A>(
  { "~standard": standard }: StandardSchemaV1<unknown, A>,
  input: unknown
): Verdict<A> | Promise<Verdict<A>> => {
  const judge = (value: unknown, next: (result: StandardSchemaV1.Result<A>) => Verdict<A> | Promise<Verdict<A>>) => {
    const result = standard.validate(value)
    return result instanceof Promise
      ? result.then(next).catch((error) => Either.left(describeError(error)))
      : next(result)
  }
  return judge(input, (result) =>
    result.issues && standard.vendor === "effect"
      ? judge(result.issues.map(keysOf).reduce(withoutNullAt, input), verdictOf)
      : verdictOf(result)
  )
}

/** Waits for the verdict, if there is one to come. */
export const settle = <A>(checked: Checked<A>): Effect.Effect<A, string> =>
  "value" in checked ? Effect.succeed(checked.value) : Effect.flatten(Effect.promise(() => checked.later))

export const check = <A>(schema: StandardSchemaV1<unknown, A>, input: unknown): Effect.Effect<A, string> =>
  Effect.suspend(() => {
    const verdict = validate(schema, input)
    return verdict instanceof Promise ? settle({ later: verdict }) : verdict
  })

/** A schema with a name is given as a reference to itself, and providers want the object at the root. */
const withPlainRoot = (schema: JsonObject): JsonObject => {
  const { $ref, ...rest } = schema
  const [, place = "", name = ""] = (typeof $ref === "string" && /^#\/(\$defs|definitions)\/([^/]+)$/.exec($ref)) || []
  const named = rest[place]
  return Predicate.isRecord(named) && Predicate.isRecord(named[name]) ? { ...named[name], ...rest } : schema
}

/** Throws for a schema that has no JSON form, so that the mistake shows where the schema is given. */
export const jsonSchemaOf = (schema: StandardSchemaV1, what: string): JsonObject => {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = schema["~standard"]
  const remedy = 'Give one as "jsonSchema".'
  if (standard.jsonSchema === undefined) {
    const converters: Readonly<Record<string, string>> = {
      valibot: " Or wrap it in toStandardJsonSchema, from @valibot/to-json-schema.",
      effect: " Or put it through Schema.toStandardJSONSchemaV1 too.",
      zod: ' Or use zod 4.2 or later, and not "zod/mini".'
    }
    throw new TypeError(`${what} has no JSON Schema to show the model. ${remedy}${converters[standard.vendor] ?? ""}`)
  }
  try {
    const { $schema: _, ...converted } = standard.jsonSchema.input({ target: "draft-07" })
    return withPlainRoot(converted)
  } catch (cause) {
    throw new TypeError(`${what} cannot be shown to the model as JSON Schema (${describeError(cause)}). ${remedy}`, {
      cause
    })
  }
}

export const toEffectSchema = <A>(
  schema: StandardSchemaV1<unknown, A>,
  jsonSchema: JsonObject
): Schema.Schema<Checked<A>, unknown> =>
  Schema.declare<Checked<A>, unknown, []>(
    [],
    {
      decode: () => (input, _, ast) => {
        const verdict = validate(schema, input)
        if (verdict instanceof Promise) return Either.right({ later: verdict })
        return Either.mapBoth(verdict, {
          onLeft: (faults) => new ParseResult.Type(ast, input, faults),
          onRight: (value) => ({ value })
        })
      },
      encode: () => (input, _, ast) => Either.left(new ParseResult.Forbidden(ast, input, "It only decodes."))
    },
    { jsonSchema }
  )
