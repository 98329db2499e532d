// Has `@effect/cli` parse a normalised line, and words its refusals.
import * as CliConfig from "@effect/cli/CliConfig"
import * as Descriptor from "@effect/cli/CommandDescriptor"
import type { CommandDirective } from "@effect/cli/CommandDirective"
import type { ValidationError } from "@effect/cli/ValidationError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { didYouMean } from "../../../layers/shared/text/suggest.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { CliCommand, ParsedCommand } from "./command.js"
import { type CommandLine, withHelpHint } from "./normalise.js"
import { quote } from "./options.js"
import { type FlagOutline, textOf } from "./outline.js"

// `normalise` has checked the flags' names. With no limit, the parser skips its own slow search for near misses.
const config = CliConfig.make({ isCaseSensitive: true, showBuiltIns: false, autoCorrectLimit: Infinity })

/** The one spelling that the parser never misreads: flags first, a switch with its value, and words after `--`. */
const spell = ({ path, given, words }: CommandLine): ReadonlyArray<string> => [
  ...path,
  ...given.flatMap(([{ name, placeholder, repeats }, value]) =>
    placeholder === undefined ? [`--${name}=true`] : [`--${name}`, quote(value, repeats)]
  ),
  "--",
  ...words
]

const attempt = (
  root: CliCommand,
  line: CommandLine
): Effect.Effect<CommandDirective<ParsedCommand>, ValidationError> =>
  // Only options that read files or prompt use the platform's services, and `outlineOf` refuses to build with those.
  // Leaving the services out keeps their code out of every start.
  Descriptor.parse(root, spell(line), config) as Effect.Effect<CommandDirective<ParsedCommand>, ValidationError>

const expected = ({ choices, range }: FlagOutline, value: string, { error }: ValidationError): string => {
  if (choices !== undefined) return `Use one of: ${choices.join(", ")}.${didYouMean(value, choices)}`
  if (range === undefined) return textOf(error)
  return `Use a whole number ${range.max === undefined ? `of at least ${range.min}` : `from ${range.min} to ${range.max}`}.`
}

const misuse = (line: CommandLine, problem: string): ConfigError =>
  new ConfigError({ problem: withHelpHint(problem, line.typedPath) })

/** The parser does not say which flag it refused, so each is tried alone. */
const explain = (root: CliCommand, line: CommandLine, refusal: ValidationError): Effect.Effect<never, ConfigError> =>
  Effect.gen(function* () {
    const missing = line.command.arguments[line.words.length]
    if (missing !== undefined) return yield* misuse(line, `${missing.toUpperCase()} is missing.`)
    for (const [flag, value] of line.given) {
      const alone = yield* Effect.either(attempt(root, { ...line, given: [[flag, value]] }))
      if (Either.isRight(alone)) continue
      const problem = `"${value}" is not valid. ${expected(flag, value, alone.left)}`
      return yield* new ConfigError({ field: `--${flag.name}`, problem })
    }
    return yield* misuse(line, textOf(refusal.error))
  })

export const parse = (root: CliCommand, line: CommandLine): Effect.Effect<ParsedCommand, ConfigError> =>
  Effect.matchEffect(attempt(root, line), {
    onFailure: (refusal) => explain(root, line, refusal),
    onSuccess: (directive) => {
      if (directive._tag === "BuiltIn") return Effect.dieMessage("A flag has the name of one of @effect/cli's own.")
      const [extra] = directive.leftover
      return extra === undefined ? Effect.succeed(directive.value) : misuse(line, `Unexpected argument "${extra}".`)
    }
  })
