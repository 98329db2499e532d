import {
  type Command,
  forEachChild,
  type HereDoc,
  parse,
  type Redirect,
  type SyntaxNode,
  type Word,
  type WordPart
} from "unbash"

/** Stands, in a word's value, for text that only the running shell knows. */
export const unknown = "\0"

export interface ShellWord {
  readonly source: string
  /** With quoting removed. */
  readonly value: string
  /** The shell may make several words of it. */
  readonly splits: boolean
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
  readonly hasHereDocument: boolean
  /** Quoted text such as `a[$(…)]`, which runs if anything takes it for a variable or for arithmetic. */
  readonly subscripts: ReadonlyArray<string>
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
  "HereDocDelimiter",
  "HereDocBody",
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

/** A quoted here-document is only text, as long as every Bash agrees with the parser on where it ends. */
const isOnlyText = ({ delimiter, body, closing }: HereDoc, around: string | undefined): boolean => {
  if (!delimiter?.quoted || closing === undefined || !/^\\?(['"]?)[\w-]+\1$/.test(delimiter.text)) return false
  // In a substitution, Bash ends it at a line that only starts with the delimiter.
  if (body.text.split("\n").some((line) => line.trimStart().startsWith(delimiter.value))) return false
  if (around === undefined) return true
  // The Bash 3.2 of macOS looks for a substitution's end without regard to here-documents.
  return !around.startsWith("`") && !(process.platform === "darwin" && /[()`'"$\\]/.test(body.text))
}

/** `around` is the text of the substitution that the node is in. */
const isPlain = (node: SyntaxNode, around: string | undefined): boolean => {
  if (node.type === "HereDoc") return isOnlyText(node, around)
  // Bash expands the name of the file after `>&` twice.
  if (node.type === "Redirect" && node.operator === ">&") return /^[\w./-]+$/.test(node.target?.text ?? "")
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
    case "ProcessSubstitution":
      return `/dev/fd/${unknown}`
    default:
      return unknown
  }
}

const splits = (part: WordPart): boolean =>
  part.type === "DoubleQuoted" || part.type === "LocaleString"
    ? part.parts.some(({ text }) => /^\$\{?@/.test(text))
    : !["Literal", "SingleQuoted", "AnsiCQuoted"].includes(part.type)

const wordOf = ({ text, value, parts }: Word): ShellWord => ({
  source: text,
  value: parts === undefined ? value : parts.map(valueOfPart).join(""),
  splits: parts?.some(splits) ?? false
})

const wordsOf = (name: Word, { args }: Command): Array<ShellWord> =>
  [name, ...args].map((word) =>
    word.type === "Word" ? wordOf(word) : { source: word.text, value: word.text, splits: false }
  )

const touchesNoFile = ({ operator }: Redirect, { value }: ShellWord): boolean =>
  value === "/dev/null" || (operator.endsWith("&") && /^(\d+|-)$/.test(value))

const subscriptIn = (value: string): Array<string> => {
  const inside = value.slice(value.indexOf("[") + 1, Math.max(0, value.lastIndexOf("]")))
  return /\w\[/.test(value) && /\$\(|`/.test(inside) ? [inside] : []
}

/** `undefined` if the line, or any substitution in it, is not valid Bash. */
export const parseLine = (source: string): ShellLine | undefined => {
  const commands: Array<Array<ShellWord>> = []
  const redirections: Array<Redirection> = []
  let plain = true
  let valid = true
  let hasHereDocument = false
  const subscripts: Array<string> = []
  const visit = (node: SyntaxNode, around?: string): void => {
    plain &&= isPlain(node, around)
    hasHereDocument ||= node.type === "HereDoc"
    if (node.type === "Word") subscripts.push(...subscriptIn(wordOf(node).value))
    if (node.type === "Script" && node.errors?.length) valid = false
    if (node.type === "Command" && node.name) commands.push(wordsOf(node.name, node))
    if (node.type === "Redirect" && node.target) {
      const target = wordOf(node.target)
      if (!touchesNoFile(node, target)) redirections.push({ operator: node.operator, target })
    }
    const opens = node.type === "CommandExpansion" || node.type === "ProcessSubstitution"
    const inner = opens && !around?.startsWith("`") ? node.text : around
    forEachChild(node, (child) => visit(child, inner))
  }
  try {
    visit(parse(source))
  } catch {
    // The line is nested so deeply that the stack overflowed.
    return undefined
  }
  return valid ? { commands, redirections, plain, hasHereDocument, subscripts } : undefined
}
