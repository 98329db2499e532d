import * as Either from "effect/Either"
import { ToolError } from "../../../services/Tool.js"
import { digestOf } from "./seen.js"

/** Why the model may not replace this content, if it may not. `known` is the digest of what it last saw. */
export const checkKnown = (
  { name, text }: { readonly name: string; readonly text: string },
  known: string | undefined,
  mustHaveRead: boolean
): Either.Either<void, ToolError> => {
  if (known === undefined && mustHaveRead && text !== "") {
    const message = `${name} exists, and no read of it is on record, so nothing was written. Read it, then write it or edit it.`
    return Either.left(new ToolError({ code: "NOT_READ", message }))
  }
  if (known === undefined || known === digestOf(text)) return Either.void
  const message =
    `${name} has changed since you read it, so nothing was written. ` +
    "Read all of it again and keep the changes, or use edit."
  return Either.left(new ToolError({ code: "FILE_CHANGED", message }))
}

const bom = "\ufeff"

/** In a file with both kinds of line end, a line that stays keeps its own, and a new one gets the commoner. */
const withLineEndsOf = (old: string, content: string): string => {
  const [all, crlf] = [old.split("\n").length - 1, old.split("\r\n").length - 1]
  if (all === 0) return content
  const usual = crlf * 2 > all ? "\r\n" : "\n"
  if (crlf === 0 || crlf === all) return content.replace(/\r?\n/g, usual)

  const textOf = (line: string): string => line.replace(/\r?\n$/, "")
  const oldLines = new Map<string, Array<string>>()
  for (const line of old.split(/(?<=\n)/).reverse()) {
    const same = oldLines.get(textOf(line)) ?? []
    if (line.endsWith("\n")) same.push(line)
    oldLines.set(textOf(line), same)
  }
  return content
    .split(/(?<=\n)/)
    .map((line) => (line.endsWith("\n") ? (oldLines.get(textOf(line))?.pop() ?? textOf(line) + usual) : line))
    .join("")
}

/** `read` shows neither a BOM nor line ends, so the model cannot be asked to repeat them. */
export const inStyleOf = (old: string, content: string): string =>
  old.startsWith(bom)
    ? bom + withLineEndsOf(old.slice(1), content.startsWith(bom) ? content.slice(1) : content)
    : withLineEndsOf(old, content)
