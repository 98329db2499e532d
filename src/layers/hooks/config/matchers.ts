import * as Either from "effect/Either"
import { describeError } from "../../shared/text/describeError.js"

/** A pattern that fits `plain` is a list of exact names. Any other is an unanchored regular expression. */
export const exactOrRegex = (
  pattern: string,
  plain: RegExp,
  compile: () => Either.Either<RegExp, unknown>
): Either.Either<(subject: string) => boolean, string> => {
  if (plain.test(pattern)) {
    const names = pattern.split(/[|,]/).map((name) => name.trim())
    return Either.right((subject) => names.includes(subject))
  }
  return Either.mapBoth(compile(), {
    onLeft: (error) => `would never match (${describeError(error)})`,
    onRight: (regex) => (subject) => regex.test(subject)
  })
}
