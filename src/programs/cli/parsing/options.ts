// The kinds of flag that Bridle has, as `@effect/cli` options. Every flag may be left out.
import * as Options from "@effect/cli/Options"
import * as Option from "effect/Option"

export type Flags = Readonly<Record<string, Options.Options<unknown>>>

export type FlagValues<F extends Flags> = {
  readonly [Key in keyof F]: F[Key] extends Options.Options<infer Value> ? Value : never
}

/**
 * The parser takes a value that starts with `--` for a flag, and trims the values of a repeatable flag.
 * So such a value goes through it between two NULs, which no real argument can contain.
 */
export const quote = (value: string, repeats: boolean): string =>
  value.startsWith("--") || (repeats && value !== value.trim()) ? `\0${value}\0` : value

const unquote = (value: string): string => value.replaceAll("\0", "")

/** The placeholder stands for the value in the help. For DIR and FILE, shells complete paths. */
const described = <Value>(
  option: Options.Options<Value>,
  placeholder: string,
  description: string
): Options.Options<Value> => Options.withDescription(Options.withPseudoName(option, placeholder), description)

const optional = <Value>(option: Options.Options<Value>): Options.Options<Value | undefined> =>
  Options.withDefault(option, undefined)

export const switchFlag = (name: string, description: string): Options.Options<boolean> =>
  Options.withDescription(Options.boolean(name), description)

export const textFlag = (name: string, placeholder: string, description: string): Options.Options<string | undefined> =>
  described(Options.text(name), placeholder, description).pipe(Options.map(unquote), optional)

export const repeatedTextFlag = (
  name: string,
  placeholder: string,
  description: string
): Options.Options<ReadonlyArray<string>> =>
  described(Options.text(name), placeholder, description).pipe(
    Options.repeated,
    Options.map((values) => values.map(unquote))
  )

export const choiceFlag = <const Choice extends string>(
  name: string,
  choices: ReadonlyArray<Choice>,
  description: string,
  placeholder: string = choices.join("|")
): Options.Options<Choice | undefined> => optional(described(Options.choice(name, choices), placeholder, description))

export const repeatedChoiceFlag = <const Choice extends string>(
  name: string,
  choices: ReadonlyArray<Choice>,
  description: string,
  placeholder: string
): Options.Options<ReadonlyArray<Choice>> =>
  Options.repeated(described(Options.choice(name, choices), placeholder, description))

/** An option has no field for a range, so the placeholder carries it to `outlineOf`. */
export const integerFlag = (
  name: string,
  [min, max]: readonly [min: number, max: number],
  description: string
): Options.Options<number | undefined> =>
  described(Options.integer(name), `${min}..${max}`, description).pipe(
    Options.filterMap(
      Option.liftPredicate((value) => value >= min && value <= max),
      "Out of range."
    ),
    optional
  )

const readDollars = (text: string): Option.Option<number> => {
  const dollars = Number(/^\$?(\d+\.?\d*|\.\d+)$/.exec(text.trim())?.[1])
  return dollars > 0 ? Option.some(dollars) : Option.none()
}

export const dollarsFlag = (name: string, description: string): Options.Options<number | undefined> =>
  described(Options.text(name), "DOLLARS", description).pipe(
    Options.filterMap(readDollars, "Use an amount above zero, such as 2.50."),
    optional
  )
