import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import { TextBlock, textOf } from "../../../services/Message.js"
import type { Failure } from "../sandbox/protocol.js"

/** Text, or text blocks. An image would name an attachment, which might be another session's. */
export const Text = Schema.Union(Schema.String, Schema.Array(TextBlock))

export const plainText = (text: typeof Text.Type): string => (typeof text === "string" ? text : textOf(text))

/** Strict, so that a misspelt refusal fails instead of passing. */
export const decodeAnswer =
  <A, I>(schema: Schema.Schema<A, I>, what: string) =>
  (answer: unknown): Effect.Effect<A, Failure> =>
    Effect.mapError(decodeOutside(schema, { onExcessProperty: "error" })(answer), (error) => ({
      message: `${what} is not valid: ${describeParseError(error)}`.slice(0, 2000)
    }))
