import * as CliConfig from "@effect/cli/CliConfig"
import * as Options from "@effect/cli/Options"
import * as NodeTerminal from "@effect/platform-node/NodeTerminal"
import * as FileSystem from "@effect/platform/FileSystem"
import * as Path from "@effect/platform/Path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { didYouMean } from "../../../layers/shared/text/suggest.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { Flag } from "./command.js"

// The parser asks for these, but none of our kinds of flag uses them.
const platform = Layer.mergeAll(FileSystem.layerNoop({}), Path.layer, NodeTerminal.layer)

const optionOf = ({ name, choices = [], range }: Flag): Options.Options<unknown> => {
  if (range === undefined) return Options.choice(name, choices)
  const inRange = Option.liftPredicate((value: number) => value >= range[0] && value <= range[1])
  return Options.filterMap(Options.integer(name), inRange, "out of range")
}

const expected = ({ choices = [], range }: Flag, value: string): string =>
  range === undefined
    ? `Use one of: ${choices.join(", ")}.${didYouMean(value, choices)}`
    : `Use a whole number ${range[1] === Infinity ? `of at least ${range[0]}` : `from ${range[0]} to ${range[1]}`}.`

/** One value at a time, so that no value can be taken for another flag. */
export const decodeValue = (flag: Flag, value: string): Effect.Effect<unknown, ConfigError> =>
  Effect.mapBoth(Options.processCommandLine(optionOf(flag), [`--${flag.name}`, value], CliConfig.defaultConfig), {
    onSuccess: ([, , decoded]) => decoded,
    onFailure: () =>
      new ConfigError({ field: `--${flag.name}`, problem: `"${value}" is not valid. ${expected(flag, value)}` })
  }).pipe(Effect.provide(platform))
