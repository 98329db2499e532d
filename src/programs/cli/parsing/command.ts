// Commands are plain data with a lazy handler, so that `--help` loads neither Effect nor any feature.
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

export interface Flag<out Value = unknown> {
  readonly name: string
  readonly description: string
  /** What stands for the value in the help. A switch has none. */
  readonly placeholder?: string
  readonly repeats?: boolean
  readonly choices?: ReadonlyArray<string>
  /** Makes the value a whole number in this range. */
  readonly range?: readonly [min: number, max: number]
  /** Makes the value an amount of money above zero. */
  readonly dollars?: boolean
  /** Never set: it carries the type. */
  readonly value?: Value
}

export type Flags = Readonly<Record<string, Flag>>

export type FlagValues<F extends Flags> = {
  readonly [Key in keyof F]: F[Key] extends Flag<infer Value> ? Value : never
}

export const switchFlag = (name: string, description: string): Flag<boolean> => ({ name, description })

export const textFlag = (name: string, placeholder: string, description: string): Flag<string | undefined> => ({
  name,
  placeholder,
  description
})

export const choiceFlag = <const Choice extends string>(
  name: string,
  choices: ReadonlyArray<Choice>,
  description: string,
  placeholder: string = choices.join("|")
): Flag<Choice | undefined> => ({ name, placeholder, description, choices })

export const integerFlag = (
  name: string,
  range: readonly [min: number, max: number],
  description: string
): Flag<number | undefined> => ({ name, placeholder: "N", description, range })

export const dollarsFlag = (name: string, description: string): Flag<number | undefined> => ({
  name,
  placeholder: "DOLLARS",
  description,
  dollars: true
})

/** May be given any number of times. */
export const repeated = <Value>({
  value: _,
  ...flag
}: Flag<Value | undefined>): Flag<ReadonlyArray<NonNullable<Value>>> => ({ ...flag, repeats: true })

/** Succeeds with the exit code, or with nothing for 0. A failure is printed, and `exitCodeOf` gives its code. */
export type Handler<Input> = (input: Input) => Effect.Effect<number | void, unknown, Scope.Scope>

/** `words` are the arguments that `rest` takes. */
export type Input<F extends Flags, Argument extends string = never> = FlagValues<F> &
  Readonly<Record<Argument, string>> & { readonly words: ReadonlyArray<string> }

interface Declaration<F extends Flags, Argument extends string, In> {
  readonly name: string
  readonly summary: string
  readonly flags: F
  /** Required, in this order. */
  readonly arguments?: ReadonlyArray<Argument>
  /** Names any number of further arguments. */
  readonly rest?: string
  /** A server: SIGTERM is its normal end, with exit code 0. */
  readonly runsUntilStopped?: boolean
  readonly load: () => Promise<Handler<In>>
}

export type Command = Declaration<Flags, string, Input<Flags>>

export interface Group {
  readonly name: string
  readonly summary: string
  readonly commands: ReadonlyArray<Command | Group>
  /** Runs when no command is named. */
  readonly fallback?: Command
}

export const command = <F extends Flags, const Argument extends string = never>(
  declaration: Declaration<F, Argument, Input<NoInfer<F>, NoInfer<Argument>>>
): Command =>
  // The parser builds the input from this same declaration, which the compiler cannot follow through a list of commands.
  declaration as Command
