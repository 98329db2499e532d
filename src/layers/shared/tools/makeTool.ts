// The public `Tool.make`, whose parameters are an Effect Schema or any Standard Schema.
import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import * as Tool from "../../../services/Tool.js"
import { type Checked, demandStandard, isStandard, jsonSchemaOf, settle, toEffectSchema } from "./standardSchema.js"

export interface AnySchemaOptions<Args, Encoded, A, E, R, SuccessJson = A, FailureJson = E> extends Omit<
  Tool.Options<Args, Encoded, A, E, R, SuccessJson, FailureJson>,
  "parameters"
> {
  /** An object's schema: a `Schema.Struct`, or a Standard Schema such as zod's. */
  readonly parameters: Schema.Schema<Args, Encoded> | StandardSchemaV1<Encoded, Args>
}

const isEffectSchema = <Args, Encoded>(
  schema: Schema.Schema<Args, Encoded> | StandardSchemaV1<Encoded, Args>
): schema is Schema.Schema<Args, Encoded> => Schema.isSchema(schema) || !isStandard(schema)

const fromStandard = <Args, Encoded, A, E, R, SuccessJson, FailureJson>(
  name: string,
  parameters: StandardSchemaV1<Encoded, Args>,
  options: AnySchemaOptions<Args, Encoded, A, E, R, SuccessJson, FailureJson>
): Tool.Tool<Exclude<R, Scope.Scope>> => {
  const what = `"parameters" of tool "${name}"`
  demandStandard(parameters, what)
  if (options.otherNames) throw new TypeError(`"otherNames" of tool "${name}" needs an Effect Schema as "parameters".`)
  const given = options.jsonSchema ?? jsonSchemaOf(parameters, what)
  if (given["type"] !== "object") throw new TypeError(`${what} must be an object's schema. Put this in a field of one.`)
  const jsonSchema = { properties: {}, ...given }

  // The inner tool accepts any arguments, since the Standard Schema has checked them before it is invoked.
  const passed = Schema.declare((_): _ is Args => true)
  const tool = Tool.make(name, { ...options, parameters: passed, jsonSchema })
  type Invocation = Tool.Invocation<Exclude<R, Scope.Scope>>

  const invalid = (faults: string): Tool.Outcome =>
    Tool.failure("INVALID_ARGS", `Invalid arguments for ${name}: ${faults}\nCorrect them and call it again.`)

  const deferred = (checked: Checked<Args>): Invocation => {
    if (options.subject ?? options.escalation) {
      throw new TypeError("Its schema checks asynchronously, so rules cannot judge its subject or escalation.")
    }
    const invocation = Effect.mapError(Effect.flatMap(settle(checked), tool.invoke), invalid)
    return {
      subject: undefined,
      escalation: undefined,
      preview:
        options.preview && Effect.flatMap(invocation, ({ preview }) => preview ?? Effect.dieMessage("No preview.")),
      run: Effect.merge(Effect.flatMap(invocation, ({ run }) => run))
    }
  }

  const decode = decodeOutside(toEffectSchema(parameters, jsonSchema))
  return {
    ...tool,
    invoke: (args) =>
      Either.flatMap(Either.mapLeft(decode(args), describeParseError), (checked) =>
        "value" in checked ? tool.invoke(checked.value) : Either.right(deferred(checked))
      )
  }
}

export const make = <Args, Encoded, A, E = never, R = never, SuccessJson = A, FailureJson = E>(
  name: string,
  options: AnySchemaOptions<Args, Encoded, A, E, R, SuccessJson, FailureJson>
): Tool.Tool<Exclude<R, Scope.Scope>> => {
  const { parameters } = options
  return isEffectSchema(parameters)
    ? Tool.make(name, { ...options, parameters })
    : fromStandard(name, parameters, options)
}
