/** What `$ARGUMENTS` and the like stand for in a command or a skill: as text for the model, and as data for a shell. */

export interface Values {
  /** What the person typed after the name. */
  readonly args: string
  /** Whether `$0` and `$1` are arguments. In most files they belong to some script. */
  readonly numbered: boolean
  readonly variables: Readonly<Record<string, string | undefined>>
}

/** A quote opens only at a word's start or after `=`, so an apostrophe is a letter like any other. */
const quotedPart = /(?<=^|[\s=])(?:"((?:\\[^]|[^"\\])*)"|'([^']*)')/g
const word = new RegExp(`(?:${quotedPart.source}|\\\\ |\\S)+`, "g")

export const wordsOf = (args: string): Array<string> =>
  Array.from(args.matchAll(word), ([text]) =>
    text.replace(
      new RegExp(`${quotedPart.source}|\\\\ `, "g"),
      (_, double?: string, single?: string) => double?.replace(/\\(["\\])/g, "$1") ?? single ?? " "
    )
  )

const awkProgram = /\b[gmn]?awk(?: +-\S+(?: +\w+=\S+)?)* +'[^']*'/
const placeholder = /\$ARGUMENTS(?:\[(\d+)\]|\b)|\\?\$(\d+)(?!\w|[.,]\d)|\$\{(CLAUDE_\w+)\}/g

type Found =
  | { readonly kind: "all" }
  | { readonly kind: "word"; readonly index: number }
  | { readonly kind: "variable"; readonly value: string }

/** In one pass, so that nothing in a value is taken for a placeholder. `put` may leave one as it is. */
const substitute = (
  text: string,
  { numbered, variables }: Values,
  put: (found: Found, offset: number) => string | undefined
): string => {
  const awk = Array.from(text.matchAll(new RegExp(awkProgram, "g")), ({ index, 0: { length } }) => ({ index, length }))
  return text.replace(
    placeholder,
    (whole, indexed: string | undefined, bare: string | undefined, name: string | undefined, offset: number) => {
      if (name !== undefined) {
        const value = variables[name]
        return (value === undefined ? undefined : put({ kind: "variable", value }, offset)) ?? whole
      }
      const isAwks = awk.some(({ index, length }) => offset > index && offset < index + length)
      if (bare !== undefined && (!numbered || isAwks)) return whole
      if (whole.startsWith("\\")) return put({ kind: "variable", value: whole.slice(1) }, offset) ?? whole
      const index = indexed ?? bare
      return put(index === undefined ? { kind: "all" } : { kind: "word", index: Number(index) }, offset) ?? whole
    }
  )
}

/** A placeholder for a word that was not given stays, as in Claude Code. */
export const asText = (text: string, values: Values): string => {
  const words = wordsOf(values.args)
  return substitute(text, values, (found) =>
    found.kind === "all" ? values.args : found.kind === "word" ? words[found.index] : found.value
  )
}

/** Whether the text takes in every word of the arguments. If not, they are added after it. */
export const usesArguments = (text: string, values: Values): boolean => {
  const unused = new Set(wordsOf(values.args).keys())
  substitute(text, values, (found) => {
    if (found.kind === "all") unused.clear()
    if (found.kind === "word") unused.delete(found.index)
    return undefined
  })
  return unused.size === 0
}

const quote = (text: string): string => (/^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`)

/** The quote that is open at the end of some shell text. */
const openQuote = (text: string): string => {
  const open: Array<string> = []
  for (const [token] of text.matchAll(/\\[^']|\$\(|["'()]/g)) {
    const inner = open.at(-1)
    if (inner === "'") {
      if (token === "'") open.pop()
    } else if (token === inner || (token === ")" && inner === "(")) open.pop()
    else if (token === "$(" || (token === "(" && inner !== '"')) open.push("(")
    else if (token === '"' || (token === "'" && inner !== '"')) open.push(token)
  }
  return open.at(-1)?.replace("(", "") ?? ""
}

/**
 * The line reads the arguments from the shell's parameters, which `withArguments` sets. So whatever was typed, and
 * however the line quotes it, the shell never parses it.
 */
export const asShell = (line: string, values: Values): string =>
  substitute(line, values, (found, offset) => {
    const around = openQuote(line.slice(0, offset))
    if (found.kind === "variable") {
      return quote(found.value) === found.value ? found.value : around + quote(found.value) + around
    }
    const parameter = found.kind === "word" ? `\${${found.index + 1}}` : around === "" ? "$@" : "${ARGUMENTS}"
    return around === '"' ? parameter : `${around}"${parameter}"${around}`
  })

/** A subshell, so that nothing stays behind in a shell that is kept open. */
export const withArguments = (script: string, { args, variables }: Values): string => {
  const exported = Object.entries(variables).flatMap(([name, value]) => (value ? [`${name}=${quote(value)}`] : []))
  const setup = [
    `export ${exported.join(" ")}`,
    `ARGUMENTS=${quote(args)}`,
    `set -- ${wordsOf(args).map(quote).join(" ")}`
  ]
  return `(\n${setup.join("\n")}\n${script}\n)`
}
