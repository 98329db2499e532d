import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as Schema from "effect/Schema"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"

/** Asks for a typed answer in the prompt's text, since several providers ignore or refuse a forced `tool_choice`. */
export const answerInstruction = <A, I>(output: Schema.Schema<A, I>): string =>
  "When you have finished, reply with one JSON value and nothing else. It must fit this JSON Schema:\n" +
  JSON.stringify(JSONSchema.make(output))

/** Models like to put JSON in a code fence, or after a sentence. */
const candidates = (text: string): Array<string> => {
  const fenced = [...text.matchAll(/```(?:json)?\s*\n([^]*?)```/g)].flatMap((match) => match[1] ?? [])
  const bracketed = text.slice(text.search(/[[{]/), Math.max(text.lastIndexOf("}"), text.lastIndexOf("]")) + 1)
  return [text, ...fenced.reverse(), bracketed]
}

const parseJson = Schema.decodeUnknownEither(Schema.parseJson())

/** Decodes the answer. A `Left` says what is wrong with it. */
export const readAnswer = <A, I>(output: Schema.Schema<A, I>, text: string): Either.Either<A, string> => {
  const json = candidates(text)
    .map((candidate) => parseJson(candidate))
    .find(Either.isRight)
  if (json === undefined) return Either.left("it holds no valid JSON")
  return Either.mapLeft(decodeOutside(output, { errors: "all" })(json.right), describeParseError)
}

export const correctionFor = <A, I>(output: Schema.Schema<A, I>, text: string): string | undefined =>
  Either.match(readAnswer(output, text), {
    onRight: () => undefined,
    onLeft: (fault) => `That answer cannot be used: ${fault}\nReply again with the JSON value alone.`
  })
