/** Bash builtins that run an argument as code, or treat it as a variable whose subscript or value they evaluate. */
import { type ShellWord, unknown } from "./shellLine.js"
import { isStream } from "./wrappedCommands.js"

type Words = ReadonlyArray<ShellWord>

const always: ReadonlySet<string> = new Set(
  "alias bind compgen complete declare enable eval fc getopts let local mapfile readarray readonly trap typeset".split(
    " "
  )
)

const mayBeOption = ({ value }: ShellWord, letters: RegExp): boolean =>
  value.startsWith(unknown) || (value.startsWith("-") && (letters.test(value) || value.includes(unknown)))

/** `test -v 'a[$(…)]'` runs the subscript. An expansion may supply the option, the operand or, if unquoted, both. */
const testsSubscript = (args: Words): boolean =>
  args.some((word, index) => {
    const next = args[index + 1]?.value ?? ""
    return word.splits || (mayBeOption(word, /^-[vR]$/) && (next.includes("[") || next.includes(unknown)))
  })

/** Whether `printf` may assign to a variable, with `-v` or with `%n` in the format. */
const printsToVariable = (args: Words): boolean => {
  const { value = "" } = args.find((word) => word.value !== "--") ?? {}
  return value.startsWith("-v") || value.includes(unknown) || /%[^a-zA-Z%]*[hjlLtz]*n/.test(value)
}

export const evaluatesAgain = (words: Words): boolean => {
  const start = words.findIndex(({ value }) => !/^(builtin|command|--|-p+)$/.test(value))
  const [name, ...args] = words.slice(Math.max(start, 0))
  switch (name?.value) {
    case "test":
    case "[":
      return testsSubscript(args)
    case "printf":
      return printsToVariable(args)
    case "read":
      // Bash's own variables are in capitals, and it evaluates what some of them are given.
      return !args.every(({ value }) => /^(-r|[a-z_][a-z\d_]*)$/.test(value))
    case "export":
    case "unset":
      return !args.every(({ value }) => /^-?\w+$/.test(value))
    case "wait":
    case "hash":
    case "jobs":
      return args.some((word) => !/^"?\$!"?$/.test(word.source) && mayBeOption(word, name.value === "jobs" ? /x/ : /p/))
    case "source":
    case ".":
      return args.some(({ value }) => isStream(value) || (value.startsWith(unknown) && !value.includes("/")))
    default:
      return name !== undefined && (always.has(name.value) || name.value.includes(unknown))
  }
}
