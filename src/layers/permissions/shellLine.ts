import { type Command, forEachChild, parse, type Redirect, type SyntaxNode, type Word, type WordPart } from "unbash"

/** Stands, in a word's value, for text that only the running shell knows. */
export const unknown = "\0"

export interface ShellWord {
  readonly source: string
  /** With quoting removed. */
  readonly value: string
}

export interface Redirection {
  readonly operator: string
  readonly target: ShellWord
}

/** All that a line would do, at any depth of lists, pipes and substitutions. */
export interface ShellLine {
  readonly commands: ReadonlyArray<ReadonlyArray<ShellWord>>
  /** Without those that touch no file: `2>&1`, `>/dev/null`. */
  readonly redirections: ReadonlyArray<Redirection>
  /** False if it does more than its commands and redirections show, such as setting a variable. */
  readonly plain: boolean
}

/** Syntax with no effect of its own. Arithmetic and `[[` are absent, since they run code that a variable holds. */
const plainSyntax: ReadonlySet<SyntaxNode["type"]> = new Set([
  "Script",
  "Statement",
  "CompoundList",
  "AndOr",
  "Pipeline",
  "Negation",
  "Time",
  "Subshell",
  "BraceGroup",
  "If",
  "Elif",
  "While",
  "Command",
  "Redirected",
  "Redirect",
  "FileDescriptor",
  "Word",
  "Literal",
  "Glob",
  "SingleQuoted",
  "DoubleQuoted",
  "AnsiCQuoted",
  "BraceExpansion",
  "SimpleExpansion",
  "CommandExpansion",
  "ProcessSubstitution"
] as const)

const isPlain = (node: SyntaxNode): boolean => {
  if (node.type === "ParameterExpansion") return /^\$\{\w+\}$/.test(node.text)
  if (node.type === "CommandExpansion" || node.type === "ProcessSubstitution") return node.script !== undefined
  return plainSyntax.has(node.type)
}

const valueOfPart = (part: WordPart): string => {
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
    case "AnsiCQuoted":
      return part.value
    case "DoubleQuoted":
    case "LocaleString":
      return part.parts.map(valueOfPart).join("")
    default:
      return unknown
  }
}

const wordOf = ({ text, value, parts }: Word): ShellWord => ({
  source: text,
  value: parts === undefined ? value : parts.map(valueOfPart).join("")
})

const wordsOf = (name: Word, { args }: Command): Array<ShellWord> =>
  [name, ...args].map((word) => (word.type === "Word" ? wordOf(word) : { source: word.text, value: word.text }))

const touchesNoFile = ({ operator }: Redirect, { value }: ShellWord): boolean =>
  value === "/dev/null" || (operator.endsWith("&") && /^(\d+|-)$/.test(value))

/** `undefined` if the line, or any substitution in it, is not valid Bash. */
export const parseLine = (source: string): ShellLine | undefined => {
  const commands: Array<Array<ShellWord>> = []
  const redirections: Array<Redirection> = []
  let plain = true
  let valid = true
  const visit = (node: SyntaxNode): void => {
    plain &&= isPlain(node)
    if (node.type === "Script" && node.errors?.length) valid = false
    if (node.type === "Command" && node.name) commands.push(wordsOf(node.name, node))
    if (node.type === "Redirect" && node.target) {
      const target = wordOf(node.target)
      if (!touchesNoFile(node, target)) redirections.push({ operator: node.operator, target })
    }
    forEachChild(node, visit)
  }
  try {
    visit(parse(source))
  } catch {
    // Nested deeper than the stack.
    return undefined
  }
  return valid ? { commands, redirections, plain } : undefined
}
