import * as Effect from "effect/Effect"
import { ConfigError } from "../../../services/ConfigError.js"
import type { Flag, Flags, Input } from "./command.js"
import type { Invocation } from "./scan.js"

const decodeDollars = ({ name }: Flag, value: string): Effect.Effect<number, ConfigError> => {
  const dollars = Number(/^\$?(\d+\.?\d*|\.\d+)$/.exec(value.trim())?.[1])
  const problem = `"${value}" is not valid. Use an amount above zero, such as 2.50.`
  return dollars > 0 ? Effect.succeed(dollars) : new ConfigError({ field: `--${name}`, problem })
}

/** Plain text needs no decoding, so most runs never load the parser. */
const decodeValue = (flag: Flag, value: string): Effect.Effect<unknown, ConfigError> =>
  flag.choices === undefined && flag.range === undefined
    ? flag.dollars
      ? decodeDollars(flag, value)
      : Effect.succeed(value)
    : Effect.flatMap(
        Effect.promise(() => import("./decodeValue.js")),
        (parser) => parser.decodeValue(flag, value)
      )

/** The input for the command's handler. */
export const decodeInput = ({ command, given, words }: Invocation): Effect.Effect<Input<Flags>, ConfigError> =>
  Effect.gen(function* () {
    const named = command.arguments ?? []
    const input: Record<string, unknown> = {}
    for (const [index, name] of named.entries()) input[name] = words[index]
    for (const [key, flag] of Object.entries(command.flags)) {
      if (flag.placeholder === undefined) input[key] = given.has(flag)
      else {
        const values = yield* Effect.forEach(given.get(flag) ?? [], (value) => decodeValue(flag, value))
        input[key] = flag.repeats ? values : values[0]
      }
    }
    return { ...input, words: words.slice(named.length) }
  })
