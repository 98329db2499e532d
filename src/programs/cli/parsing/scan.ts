// Sorts the arguments before `@effect/cli` decodes them: left to itself, it takes a mistyped flag for text.
import { didYouMean } from "../../../layers/shared/text/suggest.js"
import type { Command, Flag, Group } from "./command.js"
import { looksLikeCommand } from "./looksLikeCommand.js"

export interface Invocation {
  readonly kind: "run"
  readonly command: Command
  /** Each flag's values as they were typed. A switch has an empty one. */
  readonly given: ReadonlyMap<Flag, ReadonlyArray<string>>
  readonly words: ReadonlyArray<string>
}

export type Scanned =
  | Invocation
  | { readonly kind: "version" }
  | { readonly kind: "help"; readonly path: string; readonly target: Command | Group }
  | { readonly kind: "misuse"; readonly problem: string }

// Editors turn "--" into a dash. A word with a space in it, such as "- one thing", is text.
const flagPattern = /^([-–—]+[^\s=-][^\s=]*)(?:=([^]*))?$/

const scanCommand = (command: Command, path: string, args: ReadonlyArray<string>): Scanned => {
  const misuse = (problem: string): Scanned => ({ kind: "misuse", problem: `${problem} See "${path} --help".` })
  const flags = new Map(Object.values(command.flags).map((flag) => [`--${flag.name}`, flag]))
  const given = new Map<Flag, ReadonlyArray<string>>()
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
    const earlier = given.get(flag) ?? []
    if (!flag.repeats && earlier.some((other) => other !== value)) return misuse(`${name} is given twice.`)
    given.set(flag, flag.repeats ? [...earlier, value] : [value])
  }

  const required = command.arguments ?? []
  const missing = required[words.length]
  if (missing !== undefined) return misuse(`${missing.toUpperCase()} is missing.`)
  const extra = command.rest === undefined ? words[required.length] : undefined
  if (extra !== undefined) return misuse(`Unexpected argument "${extra}".`)
  return { kind: "run", command, given, words }
}

const scanFrom = (target: Command | Group, path: string, args: ReadonlyArray<string>): Scanned => {
  const [first, ...rest] = args
  const isPrompt = "fallback" in target && first !== undefined && !looksLikeCommand(first)
  if ("commands" in target && first !== undefined && !first.startsWith("-") && !isPrompt) {
    if (first === "help") return scanFrom(target, path, [...rest, "--help"])
    const next = target.commands.find(({ name }) => name === first)
    if (next !== undefined) return scanFrom(next, `${path} ${first}`, rest)
    const suggestion = didYouMean(
      first,
      target.commands.map(({ name }) => name)
    )
    return { kind: "misuse", problem: `Unknown command "${first}".${suggestion} See "${path} --help".` }
  }
  const beforeText = args.includes("--") ? args.slice(0, args.indexOf("--")) : args
  if (beforeText.includes("--help") || beforeText.includes("-h")) return { kind: "help", path, target }
  if (!("commands" in target)) return scanCommand(target, path, args)
  if (target.fallback !== undefined) return scanCommand(target.fallback, path, args)
  const names = target.commands.map(({ name }) => name).join(", ")
  return { kind: "misuse", problem: `"${path}" needs a command first: ${names}.` }
}

export const scan = (root: Group, args: ReadonlyArray<string>): Scanned =>
  args[0] === "--version" || args[0] === "-v" ? { kind: "version" } : scanFrom(root, root.name, args)
