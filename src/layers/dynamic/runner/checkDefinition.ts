import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../../services/decoding.js"
import { Definition, DynamicError } from "../../../services/DynamicPlugin.js"
import { checkSource } from "./checkSource.js"
import type { Version } from "./Run.js"

const maxLabelLength = 1000

const invalid = (message: string): DynamicError => new DynamicError({ code: "invalid-definition", message })

/** The package that a definition describes, before it has an id. None of its code runs. */
export const checkDefinition = (
  definition: Definition,
  maxBytes: number
): Effect.Effect<Omit<Version, "packageId">, DynamicError> =>
  Effect.gen(function* () {
    const valid = yield* Effect.mapError(Schema.validate(Definition)(definition), (error) =>
      invalid(describeParseError(error))
    )
    const { name, purpose } = valid
    if ([name, purpose].some((label) => label.trim() === "" || label.length > maxLabelLength)) {
      return yield* invalid(`name and purpose must not be blank, or over ${maxLabelLength} characters.`)
    }
    // Models often fill in the half that they do not want with an empty string.
    const { host, client } = valid.code
    const code = { ...(host?.trim() && { host }), ...(client?.trim() && { client }) }
    const bytes = Buffer.byteLength(code.host ?? "") + Buffer.byteLength(code.client ?? "")
    if (bytes === 0) return yield* invalid("Give code.host, code.client or both.")
    if (bytes > maxBytes) {
      const message = `The source has ${bytes} bytes. The limit is ${maxBytes} (limits.dynamicSourceBytes).`
      return yield* new DynamicError({ code: "limit-reached", message })
    }
    const inject = code.host === undefined ? [] : yield* checkSource("host", code.host)
    if (code.client !== undefined) yield* checkSource("client", code.client)
    return { name: name.trim(), purpose: purpose.trim(), code: Object.freeze(code), inject: Object.freeze(inject) }
  })
