// Builds `@effect/cli` commands whose handlers load lazily, so that a call loads only the feature that it uses.
import * as Args from "@effect/cli/Args"
import * as Descriptor from "@effect/cli/CommandDescriptor"
import * as Options from "@effect/cli/Options"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { Flags, FlagValues } from "./options.js"

/** Succeeds with the exit code, or with nothing for 0. A failure is printed, and `exitCodeOf` gives its code. */
export type CliHandler<Input> = (input: Input) => Effect.Effect<number | void, unknown, Scope.Scope>

/** `words` are the arguments that `rest` takes. */
type DeclaredInput<F extends Flags, Argument extends string = never> = FlagValues<F> &
  Readonly<Record<Argument, string>> & { readonly words: ReadonlyArray<string> }

/** What a command line parses to. */
export interface ParsedCommand {
  readonly name: string
  readonly input: unknown
  /** Loads the command's handler, and gives it the input. */
  readonly run: ReturnType<CliHandler<unknown>>
  readonly runsUntilStopped: boolean
}

export type CliCommand = Descriptor.Command<ParsedCommand>

interface Declaration<F extends Flags, Argument extends string> {
  readonly name: string
  readonly summary: string
  readonly flags: F
  /** Required, in this order. */
  readonly arguments?: ReadonlyArray<Argument>
  /** Names any number of further arguments. */
  readonly rest?: string
  /** A server: SIGTERM is its normal end, with exit code 0. */
  readonly runsUntilStopped?: boolean
  readonly load: () => Promise<CliHandler<DeclaredInput<NoInfer<F>, NoInfer<Argument>>>>
}

export const command = <F extends Flags, const Argument extends string = never>(
  declaration: Declaration<F, Argument>
): CliCommand => {
  const { name, summary, flags, arguments: required = [], rest, runsUntilStopped = false, load } = declaration
  const options: Options.Options<object> =
    Object.keys(flags).length === 0 ? Options.map(Options.none, () => ({})) : Options.all<Flags>(flags)
  const args: Args.Args<object> = Args.all({
    ...Object.fromEntries(required.map((name) => [name, Args.text({ name })])),
    words: rest === undefined ? Args.map(Args.none, () => []) : Args.repeated(Args.text({ name: rest }))
  })
  return Descriptor.make(name, options, args).pipe(
    Descriptor.withDescription(summary),
    Descriptor.map((parsed) => {
      // The options and the arguments together have the declared keys, but the compiler cannot see that for generic
      // types.
      const input = { ...parsed.options, ...parsed.args } as DeclaredInput<F, Argument>
      const run = Effect.flatMap(Effect.promise(load), (handler) => handler(input))
      return { name, input, run, runsUntilStopped }
    })
  )
}

export const group = (declaration: {
  readonly name: string
  readonly summary: string
  readonly commands: Arr.NonEmptyReadonlyArray<CliCommand>
}): CliCommand =>
  Descriptor.make(declaration.name).pipe(
    Descriptor.withDescription(declaration.summary),
    Descriptor.withSubcommands(Arr.map(declaration.commands, (each, index) => [index, each] as const)),
    // `normalise` has refused a group without a command.
    Descriptor.map(({ subcommand }) => Option.getOrThrow(subcommand)[1])
  )
