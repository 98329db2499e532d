import * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { decodeOutside, describeParseError } from "./decoding.js"
import { notEffect4 } from "./effect/effect4.js"
import { describeFaults, type OtherNames, renameArguments } from "./argumentNames.js"
import type { Preview } from "./Approval.js"
import type { CallDisplay } from "./CallDisplay.js"
import { type Content, type JsonObject, toContent } from "./Message.js"
import type { ToolSpec } from "./Models.js"
import type { Access, Escalation, Subject } from "./Permissions.js"

/** A failure with a code for the log. The message is for the model, and should say what to try next. */
export class ToolError extends Data.TaggedError("ToolError")<{ readonly code: string; readonly message: string }> {}

/** How a call ended. A failure is an outcome too, never a failed turn. */
export interface Outcome {
  readonly content: ReadonlyArray<Content>
  readonly isError: boolean
  readonly code?: string | undefined
  /** What `execute` returned. Listeners see it; it is not logged. */
  readonly value?: unknown
  /** A listener replaced `content`, perhaps to redact it. `value` is still the original. */
  readonly replaced?: boolean | undefined
  /** Small JSON for the log and for interfaces. `diff` (a unified diff) is shown to the person. */
  readonly meta?: JsonObject | undefined
}

export interface Rendered {
  readonly content: string | ReadonlyArray<Content>
  readonly isError?: boolean | undefined
  readonly code?: string | undefined
  readonly meta?: JsonObject | undefined
}

export interface Options<Args, Encoded, A, E, R, SuccessJson = A, FailureJson = E> {
  readonly description: string
  /** A `Schema.Struct`, since every provider wants an object. */
  readonly parameters: Schema.Schema<Args, Encoded>
  /** If set, even to `{}`, an argument that `parameters` lacks is renamed or refused. Otherwise it is ignored. */
  readonly otherNames?: OtherNames | undefined
  /** Shown to the model in place of the one derived from `parameters`. */
  readonly jsonSchema?: JsonObject | undefined
  /** Checks the value and encodes it for the model. */
  readonly success?: Schema.Schema<A, SuccessJson>
  /** Encodes a failure for the model. Without it the model gets the failure's message. */
  readonly failure?: Schema.Schema<E, FailureJson>
  /** Without it the tool runs unasked, unless a rule says otherwise. */
  readonly access?: Access | undefined
  /** Calls that are safe and next to each other in one reply run in parallel. */
  readonly concurrencySafe?: boolean | undefined
  /**
   * It is safe to run again from its start for as long as it waits for a person. Its questions then outlast a restart:
   * once they are answered it is run again, and each that was asked before gives its logged answer at once.
   */
  readonly resumable?: boolean | undefined
  readonly timeout?: Duration.DurationInput | undefined
  /** Services to check for when the preset is mounted or the session opened, for callers that no compiler checks. */
  readonly needs?: ReadonlyArray<{ readonly key: string }> | undefined
  /** How front ends show a call: its kind, title and paths. Without it they show its most telling argument. */
  readonly display?: ((args: Args) => CallDisplay) | undefined
  /** What rules such as `name(pattern)` are matched against. */
  readonly subject?: (args: Args) => Subject | undefined
  /** The wider sandbox mode that this call asks for. Only a person can give it. */
  readonly escalation?: (args: Args) => Escalation | undefined
  /** Shown to the person who is asked. If it fails, the call fails with it and nobody is asked. */
  readonly preview?: (args: Args) => Effect.Effect<Preview, unknown, R>
  /** Runs in a scope of its own, which closes with the call. */
  readonly execute: (args: Args) => Effect.Effect<A, E, R>
  /** By default a string is shown as it is, and anything else as JSON. */
  readonly render?: (value: A, args: Args) => string | Rendered
}

/** A call whose arguments have been decoded. */
export interface Invocation<R> {
  /** The arguments under the tool's own names, if some came under others. */
  readonly renamed?: JsonObject | undefined
  readonly display?: (() => CallDisplay) | undefined
  readonly subject: Subject | undefined
  readonly escalation: Escalation | undefined
  readonly preview: Effect.Effect<Preview, Outcome, R | Scope.Scope> | undefined
  readonly run: Effect.Effect<Outcome, never, R | Scope.Scope>
}

export interface Tool<out R = never> {
  readonly _tag: "Tool"
  readonly spec: ToolSpec
  readonly access: Access | undefined
  readonly concurrencySafe: boolean
  readonly resumable?: boolean | undefined
  readonly timeout: Duration.DurationInput | undefined
  readonly needs: ReadonlyArray<{ readonly key: string }>
  /** A `Left` says what is wrong with the arguments. */
  readonly invoke: (args: unknown) => Either.Either<Invocation<R>, string>
}

/** A failed call, as a `tools/execute` listener gives one in the tool's place. */
export const failure = (code: string, message: string): Outcome => ({
  content: toContent(`Error: ${message}`),
  isError: true,
  code
})

const asText = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? "Done."))

const describeFailure = (error: unknown): Outcome => {
  // Report the original error, since the wrapper from `Effect.tryPromise` says only that there was one.
  if (Cause.isUnknownException(error)) return describeFailure(error.error)
  const code = Predicate.hasProperty(error, "code") && typeof error.code === "string" ? error.code : "TOOL_FAILED"
  const hasMessage = Predicate.hasProperty(error, "message") && typeof error.message === "string"
  return failure(code, hasMessage && error.message !== "" ? String(error.message) : asText(error))
}

/** The ids that Effect gives to an empty Struct, and to the other Schemas that take `{}` and name no field. */
const takesAnyObject = /^\/schemas\/(%7B%7D|object|unknown|any|void)$/

/** Providers want an object with `properties` at the root, which an empty or named Struct does not give by itself. */
const parametersOf = <Args, Encoded>(name: string, schema: Schema.Schema<Args, Encoded>): JsonObject => {
  const $defs: Record<string, JSONSchema.JsonSchema7> = {}
  const root = JSONSchema.fromAST(schema.ast, { definitions: $defs, topLevelReferenceStrategy: "skip" })
  if ("$id" in root && takesAnyObject.test(root.$id)) return { type: "object", properties: {} }
  if (!("properties" in root)) {
    throw new TypeError(`The parameters of tool "${name}" must be a Schema.Struct. Put this Schema in a field of one.`)
  }
  return Object.keys($defs).length === 0 ? { ...root } : { ...root, $defs }
}

/** For callers that no compiler checks. An async function would do its work before anything could notice the mistake. */
const checkKinds = (
  name: string,
  options: { readonly [Key in keyof Options<never, never, never, never, never>]?: unknown }
): void => {
  const refuse = (key: string, problem: string): never => {
    throw new TypeError(`"${key}" of tool "${name}" ${problem}`)
  }
  for (const key of ["parameters", "success", "failure"] as const) {
    notEffect4(options[key], `"${key}" of tool "${name}"`)
    if ((key === "parameters" || options[key] !== undefined) && !Schema.isSchema(options[key])) {
      refuse(
        key,
        `must be an Effect Schema, such as Schema.Struct({ … })${key === "parameters" ? ", or a Standard Schema" : ""}.`
      )
    }
  }
  for (const key of ["execute", "preview"] as const) {
    const given = options[key]
    if (key === "preview" && given === undefined) continue
    if (typeof given !== "function") refuse(key, "must be a function that returns an Effect.")
    if (Object.prototype.toString.call(given) !== "[object Function]") {
      refuse(key, "must return an Effect. Put an async function in Effect.tryPromise, and a generator in Effect.gen.")
    }
  }
}

export const make = <Args, Encoded, A, E = never, R = never, SuccessJson = A, FailureJson = E>(
  name: string,
  options: Options<Args, Encoded, A, E, R, SuccessJson, FailureJson>
): Tool<Exclude<R, Scope.Scope>> => {
  checkKinds(name, options)
  const { display, preview, render, otherNames } = options
  const parameters = options.jsonSchema ?? parametersOf(name, options.parameters)
  const decode = decodeOutside(options.parameters, { errors: "all", onExcessProperty: otherNames ? "error" : "ignore" })
  const encodeSuccess = options.success && Schema.encodeEither(options.success)
  const encodeFailure = options.failure && Schema.encodeEither(options.failure)

  const succeeded = (value: A, args: Args): Outcome => {
    const encoded = encodeSuccess?.(value)
    if (encoded?._tag === "Left") {
      return failure("INVALID_TOOL_OUTPUT", `${name} returned an invalid value: ${describeParseError(encoded.left)}`)
    }
    const shown = render === undefined ? asText(encoded === undefined ? value : encoded.right) : render(value, args)
    if (typeof shown === "string") return { content: toContent(shown), isError: false, value }
    return { ...shown, content: toContent(shown.content), isError: shown.isError ?? false, value }
  }

  const failed = (error: E): Outcome => {
    const encoded = encodeFailure?.(error)
    return encoded?._tag === "Right" ? failure("TOOL_FAILED", asText(encoded.right)) : describeFailure(error)
  }

  const invocation = (args: Args): Invocation<R> => ({
    display: display && (() => display(args)),
    subject: options.subject?.(args),
    escalation: options.escalation?.(args),
    preview:
      preview &&
      Effect.suspend(() => Effect.mapError(notEffect4(preview(args), 'What "preview" returned'), describeFailure)),
    run: Effect.suspend(() =>
      Effect.match(notEffect4(options.execute(args), 'What "execute" returned'), {
        onFailure: failed,
        onSuccess: (value) => succeeded(value, args)
      })
    )
  })

  const invoke = (given: unknown): Either.Either<Invocation<R>, string> =>
    otherNames === undefined || !Predicate.isRecord(given)
      ? Either.mapBoth(decode(given), { onLeft: describeParseError, onRight: invocation })
      : Either.flatMap(renameArguments(given, parameters, otherNames), (renamed) =>
          Either.mapBoth(decode(renamed), {
            onLeft: (error) => describeFaults(error, otherNames),
            onRight: (args) => (renamed === given ? invocation(args) : { ...invocation(args), renamed })
          })
        )

  const tool: Tool<R> = {
    _tag: "Tool",
    spec: { name, description: options.description, parameters },
    access: options.access,
    concurrencySafe: options.concurrencySafe ?? false,
    resumable: options.resumable,
    timeout: options.timeout,
    needs: options.needs ?? [],
    invoke
  }
  // `Invocation` adds Scope back, but the compiler cannot tell that `Exclude<R, Scope> | Scope` covers a generic R.
  return tool as Tool<Exclude<R, Scope.Scope>>
}
