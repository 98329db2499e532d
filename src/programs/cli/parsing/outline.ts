// Reads the `@effect/cli` declarations into plain data, at build time. `normalise`, the help and the completions
// work from that data, so they need neither Effect nor a second list of commands.
import type * as HelpDoc from "@effect/cli/HelpDoc"
import * as Option from "effect/Option"
import type { CliCommand } from "./command.js"

export interface FlagOutline {
  readonly name: string
  readonly description: string
  /** What stands for the value in the help. A switch has none. */
  readonly placeholder?: string
  readonly repeats: boolean
  readonly choices?: ReadonlyArray<string>
  /** For a whole number. Without a `max` it has no upper limit. */
  readonly range?: { readonly min: number; readonly max?: number }
}

export interface CommandOutline {
  readonly name: string
  readonly summary: string
  readonly flags: ReadonlyArray<FlagOutline>
  readonly arguments: ReadonlyArray<string>
  readonly rest?: string
}

export interface GroupOutline {
  readonly name: string
  readonly summary: string
  readonly commands: ReadonlyArray<CliOutline>
  /** Runs when no command is named. */
  readonly fallback?: CommandOutline
}

export type CliOutline = CommandOutline | GroupOutline

type Primitive =
  | { readonly _tag: "Bool" | "Text" | "Integer" }
  | { readonly _tag: "Choice"; readonly alternatives: ReadonlyArray<readonly [string, unknown]> }

interface Single {
  readonly _tag: "Single"
  readonly name: string
  readonly pseudoName: Option.Option<string>
  readonly description: HelpDoc.HelpDoc
  readonly primitiveType: Primitive
}

type OptionsNode =
  | Single
  | { readonly _tag: "Empty" }
  | { readonly _tag: "Map" | "WithDefault"; readonly options: OptionsNode }
  | { readonly _tag: "Both"; readonly left: OptionsNode; readonly right: OptionsNode }
  | { readonly _tag: "Variadic"; readonly argumentOption: Single }

type ArgsNode =
  | Single
  | { readonly _tag: "Empty" }
  | { readonly _tag: "Map" | "Variadic"; readonly args: ArgsNode }
  | { readonly _tag: "Both"; readonly left: ArgsNode; readonly right: ArgsNode }

type CommandNode =
  | { readonly _tag: "Map"; readonly command: CommandNode }
  | { readonly _tag: "Subcommands"; readonly parent: CommandNode; readonly children: ReadonlyArray<CommandNode> }
  | {
      readonly _tag: "Standard"
      readonly name: string
      readonly description: HelpDoc.HelpDoc
      readonly options: OptionsNode
      readonly args: ArgsNode
    }

const unsupported = ({ _tag }: { readonly _tag: string }): never => {
  throw new Error(`The CLI's outline cannot describe @effect/cli's "${_tag}".`)
}

/** The text of a one-paragraph description or error. */
export const textOf = (doc: HelpDoc.HelpDoc): string =>
  doc._tag === "Paragraph" && doc.value._tag === "Text" ? doc.value.value : ""

const flagOf = ({ name, description, pseudoName, primitiveType }: Single, repeats: boolean): FlagOutline => {
  const flag = { name, description: textOf(description), repeats }
  const placeholder = Option.getOrElse(pseudoName, () => "VALUE")
  switch (primitiveType._tag) {
    case "Bool":
      return flag
    case "Text":
      return { ...flag, placeholder }
    case "Choice":
      return { ...flag, placeholder, choices: primitiveType.alternatives.map(([choice]) => choice) }
    case "Integer": {
      const [min = 0, max = Infinity] = placeholder.split("..").map(Number)
      return { ...flag, placeholder: "N", range: max === Infinity ? { min } : { min, max } }
    }
    default:
      return unsupported(primitiveType)
  }
}

const flagsOf = (node: OptionsNode): ReadonlyArray<FlagOutline> => {
  switch (node._tag) {
    case "Empty":
      return []
    case "Single":
      return [flagOf(node, false)]
    case "Variadic":
      return [flagOf(node.argumentOption, true)]
    case "Map":
    case "WithDefault":
      return flagsOf(node.options)
    case "Both":
      return [...flagsOf(node.left), ...flagsOf(node.right)]
    default:
      return unsupported(node)
  }
}

const argumentsOf = (node: ArgsNode, repeats: boolean): ReadonlyArray<{ name: string; repeats: boolean }> => {
  switch (node._tag) {
    case "Empty":
      return []
    case "Single":
      return [{ name: Option.getOrElse(node.pseudoName, () => "text"), repeats }]
    case "Map":
    case "Variadic":
      return argumentsOf(node.args, repeats || node._tag === "Variadic")
    case "Both":
      return [...argumentsOf(node.left, repeats), ...argumentsOf(node.right, repeats)]
    default:
      return unsupported(node)
  }
}

const read = (node: CommandNode): CliOutline => {
  switch (node._tag) {
    case "Map":
      return read(node.command)
    case "Subcommands": {
      const { name, summary } = read(node.parent)
      return { name, summary, commands: node.children.map(read) }
    }
    case "Standard": {
      const all = argumentsOf(node.args, false)
      const rest = all.find(({ repeats }) => repeats)
      return {
        name: node.name,
        summary: textOf(node.description),
        flags: flagsOf(node.options),
        arguments: all.filter((each) => each !== rest).map(({ name }) => name),
        ...(rest && { rest: rest.name })
      }
    }
    default:
      return unsupported(node)
  }
}

/** `fallback` is the one of the root's commands that runs when none is named. Its own name is never typed. */
export const outlineOf = (root: CliCommand, fallback: CliCommand): GroupOutline => {
  // The library's public accessors drop the order of commands, nested groups and placeholders, so this reads its
  // private nodes. Its version is pinned, and a node that is not listed above fails the build.
  const [group, command] = [root, fallback].map((each) => read(each as unknown as CommandNode))
  if (group === undefined || command === undefined || !("commands" in group) || "commands" in command) {
    throw new Error("The CLI's root must be a group, and its fallback a single command.")
  }
  return { ...group, commands: group.commands.filter(({ name }) => name !== command.name), fallback: command }
}

/** The node and everything below it, each with the words that name it. */
export const walk = (
  node: CliOutline,
  path: string = node.name
): ReadonlyArray<readonly [path: string, CliOutline]> => [
  [path, node],
  ...("commands" in node ? node.commands.flatMap((each) => walk(each, `${path} ${each.name}`)) : [])
]
