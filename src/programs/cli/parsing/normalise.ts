// Sorts the arguments before `@effect/cli` parses them. Left to itself, it takes a mistyped or repeated flag for
// prompt text, and reads `--json no way` as switching JSON off. This runs without Effect, so that `--help` is quick.
import { didYouMean } from "../../../layers/shared/text/suggest.js"
import type { CommandOutline, FlagOutline, GroupOutline, CliOutline } from "./outline.js"

export interface CommandLine {
  readonly kind: "command"
  /** The words that name the command, such as `["bridle", "sessions", "list"]`. */
  readonly path: ReadonlyArray<string>
  /** The same words as they were typed, so without the name of the default command. */
  readonly typedPath: string
  readonly command: CommandOutline
  /** Each flag with its value as it was typed. A switch has an empty one. */
  readonly given: ReadonlyArray<readonly [flag: FlagOutline, value: string]>
  readonly words: ReadonlyArray<string>
}

export type Normalised =
  | CommandLine
  | { readonly kind: "version" }
  | { readonly kind: "help"; readonly typedPath: string }
  | { readonly kind: "misuse"; readonly problem: string }

/** One plain word is taken for a command's name, even if it is mistyped. Anything else can only be a prompt. */
export const looksLikeCommand = (word: string): boolean => /^[\w-]*$/.test(word)

export const withHelpHint = (problem: string, typedPath: string): string => `${problem} See "${typedPath} --help".`

// Editors turn "--" into a dash. A word with a space in it, such as "- one thing", is text.
const flagPattern = /^([-–—]+[^\s=-][^\s=]*)(?:=([^]*))?$/

const sortArguments = (
  target: Pick<CommandLine, "path" | "typedPath" | "command">,
  args: ReadonlyArray<string>
): Normalised => {
  const misuse = (problem: string): Normalised => ({ kind: "misuse", problem: withHelpHint(problem, target.typedPath) })
  const flags = new Map(target.command.flags.map((flag) => [`--${flag.name}`, flag]))
  const given: Array<readonly [FlagOutline, string]> = []
  const words: Array<string> = []
  const queue = [...args]

  for (let word = queue.shift(); word !== undefined; word = queue.shift()) {
    const [, name, inline] = flagPattern.exec(word) ?? []
    if (name === undefined) {
      words.push(...(word === "--" ? queue.splice(0) : [word]))
      continue
    }
    const flag = flags.get(name)
    if (flag === undefined) return misuse(`Unknown flag ${name}.${didYouMean(name, flags.keys())}`)
    const isSwitch = flag.placeholder === undefined
    const value = isSwitch ? "" : (inline ?? (/^--\S*$/.test(queue[0] ?? "") ? undefined : queue.shift()))
    if (isSwitch && inline !== undefined) return misuse(`${name} takes no value.`)
    if (value === undefined || (!isSwitch && value.trim() === "")) {
      return misuse(`${name} needs a value: ${name} ${flag.placeholder}.`)
    }
    const earlier = flag.repeats ? undefined : given.find(([other]) => other === flag)
    if (earlier === undefined) given.push([flag, value])
    else if (earlier[1] !== value) return misuse(`${name} is given twice.`)
  }
  return { kind: "command", ...target, given, words }
}

const descend = (node: CliOutline, path: ReadonlyArray<string>, args: ReadonlyArray<string>): Normalised => {
  const typedPath = path.join(" ")
  const [first, ...rest] = args
  const names = "commands" in node ? node.commands.map(({ name }) => name) : []
  const isPrompt = "fallback" in node && first !== undefined && !looksLikeCommand(first)
  if ("commands" in node && first !== undefined && !first.startsWith("-") && !isPrompt) {
    if (first === "help") return descend(node, path, [...rest, "--help"])
    const next = node.commands.find(({ name }) => name === first)
    if (next !== undefined) return descend(next, [...path, first], rest)
    const problem = `Unknown command "${first}".${didYouMean(first, names)}`
    return { kind: "misuse", problem: withHelpHint(problem, typedPath) }
  }
  const beforeText = args.includes("--") ? args.slice(0, args.indexOf("--")) : args
  if (beforeText.includes("--help") || beforeText.includes("-h")) return { kind: "help", typedPath }
  if (!("commands" in node)) return sortArguments({ path, typedPath, command: node }, args)
  const { fallback } = node
  return fallback === undefined
    ? { kind: "misuse", problem: `"${typedPath}" needs a command first: ${names.join(", ")}.` }
    : sortArguments({ path: [...path, fallback.name], typedPath, command: fallback }, args)
}

export const normalise = (root: GroupOutline, args: ReadonlyArray<string>): Normalised =>
  args[0] === "--version" || args[0] === "-v" ? { kind: "version" } : descend(root, [root.name], args)
