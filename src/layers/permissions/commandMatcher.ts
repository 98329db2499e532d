import { evaluatesAgain } from "./evaluatedAgain.js"
import type { Matcher } from "./Rule.js"
import { parseLine, type Redirection, type ShellLine, type ShellWord, unknown } from "./shellLine.js"
import * as Wildcard from "./wildcard.js"
import { readingsOf, readsScript } from "./wrappedCommands.js"

/** `git commit:*` and `git commit *` both mean that command, alone or with more arguments. */
const formsOf = (pattern: string): Array<Wildcard.Wildcard> => {
  const stem = /[: ]\*$/.test(pattern) ? pattern.slice(0, -2) : undefined
  return (stem === undefined ? [pattern] : [stem, `${stem} *`]).map(Wildcard.fromPattern)
}

const fits = (pattern: string, texts: ReadonlyArray<Wildcard.Wildcard>): boolean =>
  formsOf(pattern).some((form) => texts.some((text) => Wildcard.overlap(form, text)))

const asWritten = (words: ReadonlyArray<ShellWord>): string => words.map(({ source }) => source).join(" ")

/** Joins the words, dropping quotes only where that changes nothing, so that one word never looks like two. */
const unquoted = (words: ReadonlyArray<ShellWord>): string =>
  words.map(({ source, value }) => (/^[\w@%+:,./-]+$/.test(value) ? value : source)).join(" ")

const spellings = ({ operator, target }: Redirection): Array<string> => [
  `${operator} ${target.value}`,
  `${operator}${target.value}`
]

const hasKnownName = ([name]: ReadonlyArray<ShellWord>): boolean => name !== undefined && !name.value.includes(unknown)

/** Whether some text on the line would run as commands that the parser has not seen. */
const hidesCommands = ({ commands, hasHereDocument }: ShellLine): boolean =>
  commands.some(evaluatesAgain) ||
  (hasHereDocument && commands.some((words) => readingsOf(words.map(({ value }) => value)).some(readsScript)))

const coversParts = (line: ShellLine, patterns: ReadonlyArray<string>): boolean => {
  const { commands, redirections, plain } = line
  const covered = (by: ReadonlyArray<string>, texts: ReadonlyArray<string>): boolean =>
    by.some((pattern) => fits(pattern, texts.map(Wildcard.fromText)))
  const forRedirections = patterns.filter((pattern) => /^(<|&?>)/.test(pattern))
  return (
    plain &&
    !hidesCommands(line) &&
    commands.every((words) => covered(patterns, [asWritten(words), unquoted(words)])) &&
    redirections.every(
      (redirection) =>
        !redirection.target.value.includes(unknown) &&
        !redirection.target.value.split("/").includes("..") &&
        covered(forRedirections, spellings(redirection))
    )
  )
}

/** Every text that each part of the line could be read as, including with its expansions empty. */
const textsOf = ({ commands, redirections, subscripts }: ShellLine): Array<string> => [
  ...[...commands, ...subscripts.flatMap((text) => parseLine(`: ${text}`)?.commands.slice(1) ?? [])].flatMap(
    (words) => [
      asWritten(words),
      ...readingsOf(words.map(({ value }) => value)).flatMap((argv) => {
        // Skip a path such as `$HOME/bin/tool`. Another reading, without the folder, names the program.
        if (argv[0]?.includes(unknown) && argv[0].includes("/")) return []
        return [argv.join(" "), argv.filter((word) => word !== unknown).join(" ")]
      })
    ]
  ),
  ...redirections.flatMap(spellings)
]

export const commandMatcher = (command: string): Matcher => {
  const line = parseLine(command)
  const whole = command.trim()
  const texts = [...new Set([whole, ...(line ? textsOf(line) : [unknown])])]
  const certain = texts.map(Wildcard.fromText)
  const uncertain = texts.filter((text) => text.includes(unknown)).map((text) => text.split(unknown))
  const coverable = line !== undefined && line.commands.length > 0 && line.commands.every(hasKnownName)
  return {
    touches: (rule) => {
      const pattern = rule.pattern.replace(/ +/g, " ")
      return fits(pattern, certain) || fits(rule.pattern, certain) ? "yes" : fits(pattern, uncertain) ? "maybe" : "no"
    },
    coveredBy: (rules) => {
      const patterns = rules.map(({ pattern }) => pattern)
      const isWholeLine = (pattern: string): boolean => {
        const [first, ...rest] = Wildcard.fromPattern(pattern)
        return rest.length === 0 && first === whole
      }
      return coverable && (patterns.some(isWholeLine) || coversParts(line, patterns))
    },
    exactly: coverable ? [Wildcard.escape(whole)] : []
  }
}
