import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import type * as Schema from "effect/Schema"
import type { ParseOptions } from "effect/SchemaAST"

/** One line for each field at fault. */
export const describeParseError = (error: ParseResult.ParseError): string =>
  ParseResult.ArrayFormatter.formatErrorSync(error)
    .map(({ path, message }) => (path.length === 0 ? message : `${path.join(".")}: ${message}`))
    .join("\n")

/** A union makes text of its tag, which throws if that is an object with no prototype or with a key named `toString`. */
export const isOddTag = (error: unknown): boolean =>
  error instanceof TypeError && error.message.includes("object to primitive")

export const oddTag = "A field that names a kind holds an object, not text."

/** `Schema.decodeUnknownEither` for data from outside: it refuses an odd tag too. */
export const decodeOutside = <A, I>(
  schema: Schema.Schema<A, I>,
  options?: ParseOptions
): ((input: unknown) => Either.Either<A, ParseResult.ParseError>) => {
  const decode = ParseResult.decodeUnknownEither(schema, options)
  const attempt = (input: unknown): Either.Either<A, ParseResult.ParseIssue> => {
    try {
      return decode(input)
    } catch (error) {
      if (!isOddTag(error)) throw error
      return Either.left(new ParseResult.Type(schema.ast, input, oddTag))
    }
  }
  return (input) => Either.mapLeft(attempt(input), ParseResult.parseError)
}
