import * as Either from "effect/Either"
import { ToolError } from "../../../services/Tool.js"

const withLineFeeds = (text: string): string => text.replaceAll("\r\n", "\n")

const withoutBom = (text: string): string => text.replace(/^\ufeff/, "")

/** The ending of the line at `index`, or of the one before it if that is the last and has none. */
const lineEndingAt = (text: string, index: number): string => {
  const next = text.indexOf("\n", index)
  return text[(next === -1 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n"
}

/** Turns rising offsets in the text with line feeds into offsets in the text as it is. */
const offsetsIn = (text: string): ((offset: number) => number) => {
  let returns = 0
  let next = text.indexOf("\r\n")
  return (offset) => {
    for (; next !== -1 && next - returns < offset; next = text.indexOf("\r\n", next + 2)) returns++
    return offset + returns
  }
}

const startsOf = (text: string, part: string, step: number): Array<number> => {
  const starts: Array<number> = []
  for (let at = text.indexOf(part); at !== -1; at = text.indexOf(part, at + step)) starts.push(at)
  return starts
}

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length

const noMatch = (text: string, old: string, { name, argument }: Replacement): ToolError => {
  const squeezed = (each: string): string => each.replace(/\s+/g, "")
  const hint =
    squeezed(old) !== "" && squeezed(text).includes(squeezed(old))
      ? "It is there with other spaces, tabs or line breaks. Read those lines and copy them exactly."
      : "Read the file again and copy the text exactly, without line numbers."
  return new ToolError({ code: "NO_MATCH", message: `${argument} was not found in ${name}. ${hint}` })
}

export interface Replacement {
  readonly old: string
  readonly new: string
  /** Undefined where the tool has no such option. */
  readonly all: boolean | undefined
  /** For messages: the file's name, and what the tool calls `old`. */
  readonly name: string
  readonly argument: string
}

/** CRLF and LF match each other. New lines end as those that they replace, and nothing else in the file changes. */
export const replace = (
  file: string,
  replacement: Replacement
): Either.Either<{ readonly after: string; readonly replacements: number }, ToolError> => {
  const { all, name, argument } = replacement
  const [old, fresh] = [withLineFeeds(replacement.old), withLineFeeds(replacement.new)]
  if (old === "" || old === fresh) {
    const fault = old === "" ? `${argument} is empty` : "the old and the new text are the same"
    return Either.left(new ToolError({ code: "INVALID_ARGS", message: `Nothing to replace: ${fault}.` }))
  }
  const text = withLineFeeds(file)
  const starts = startsOf(text, old, all === true ? old.length : 1)
  if (starts.length === 0) return Either.left(noMatch(text, old, replacement))
  if (starts.length > 1 && all !== true) {
    const lines = starts.slice(0, 10).map((start) => lineAt(text, start))
    const message =
      `${argument} occurs ${starts.length} times in ${name} (lines ${lines.join(", ")}${starts.length > 10 ? ", …" : ""}). ` +
      `Add the lines around it to make it unique${all === undefined ? "" : ", or set replace_all"}.`
    return Either.left(new ToolError({ code: "SEVERAL_MATCHES", message }))
  }

  const offset = offsetsIn(file)
  let after = ""
  let done = 0
  for (const start of starts) {
    const from = offset(start)
    after += file.slice(done, from) + (fresh.includes("\n") ? fresh.replaceAll("\n", lineEndingAt(file, from)) : fresh)
    done = offset(start + old.length)
  }
  return Either.right({ after: after + file.slice(done), replacements: starts.length })
}

/** Puts whole lines after line `line`, which is 0 for the top. */
export const insert = (
  file: string,
  line: number,
  text: string
): Either.Either<{ readonly after: string }, ToolError> => {
  const body = withoutBom(file)
  const lines = body === "" ? [] : body.split(/(?<=\n)/)
  if (line < 0 || line > lines.length) {
    const message = `insert_line must be from 0 to ${lines.length}, the file's number of lines.`
    return Either.left(new ToolError({ code: "INVALID_ARGS", message }))
  }
  const above = lines.slice(0, line).join("")
  const ending = lineEndingAt(body, Math.max(0, above.length - 1))
  const added = withLineFeeds(text).replace(/\n$/, "").replaceAll("\n", ending)
  const joined = above === "" || above.endsWith("\n") ? added + ending : ending + added
  return Either.right({ after: file.slice(0, file.length - body.length) + above + joined + body.slice(above.length) })
}
