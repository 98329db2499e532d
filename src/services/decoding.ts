import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import type * as Schema from "effect/Schema"
import type { ParseOptions } from "effect/SchemaAST"
import { makePrintable } from "./effect/printable.js"

/** One line for each field at fault. */
export const describeParseError = (error: ParseResult.ParseError): string =>
  ParseResult.ArrayFormatter.formatErrorSync(error)
    .map(({ path, message }) => (path.length === 0 ? message : `${path.join(".")}: ${message}`))
    .join("\n")

/** `Schema.decodeUnknownEither` for data from outside, which may hold objects that make a Schema throw. */
export const decodeOutside = <A, I>(
  schema: Schema.Schema<A, I>,
  options?: ParseOptions
): ((input: unknown) => Either.Either<A, ParseResult.ParseError>) => {
  const decode = ParseResult.decodeUnknownEither(schema, options)
  const attempt = (input: unknown): Either.Either<A, ParseResult.ParseIssue> => {
    try {
      return decode(input)
    } catch {
      return decode(makePrintable(input))
    }
  }
  return (input) => Either.mapLeft(attempt(input), ParseResult.parseError)
}
