import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { ToolError } from "../../../services/Tool.js"
import type { Hunk } from "../../../services/BuiltInTools.js"
import type { Place } from "../../shared/files/access.js"
import type { Seen } from "./seen.js"

export interface Range {
  /** Counting from 1. */
  readonly first: number
  readonly maxLines: number
  readonly maxLineLength: number
  readonly maxBytes: number
}

export interface Lines {
  readonly lines: ReadonlyArray<string>
  readonly total: number
}

const cutLine = (line: string, maxLength: number): string =>
  line.length <= maxLength
    ? line
    : `${line.slice(0, maxLength).replace(/[\ud800-\udbff]$/, "")}… [line cut at ${maxLength} characters]`

/** What a line's number and its tab add to a result. */
const numberBytes = 8

/** Reads the whole file to count its lines, and keeps only those in the range. */
export const readLines = (
  place: Place,
  content: Stream.Stream<Uint8Array, ToolError>,
  range: Range
): Effect.Effect<Lines & { readonly seen: Seen }, ToolError> =>
  Effect.gen(function* () {
    const { first, maxLines, maxLineLength, maxBytes } = range
    const lines: Array<string> = []
    let [total, bytes, isFull, partial] = [0, 0, false, ""]
    const endLine = (text: string): void => {
      if (++total < first || isFull) return
      const line = cutLine(text.replace(/\r$/, ""), maxLineLength)
      bytes += Buffer.byteLength(line) + numberBytes
      isFull = lines.length >= maxLines || (lines.length > 0 && bytes > maxBytes)
      if (!isFull) lines.push(line)
    }

    const decoder = new TextDecoder()
    const take = (text: string): void => {
      const pieces = (partial + text).split("\n")
      // Two more than are shown: one tells that the line was longer, and one may be its carriage return.
      partial = (pieces.pop() ?? "").slice(0, maxLineLength + 2)
      pieces.forEach(endLine)
    }
    const hash = createHash("sha256")
    let position = 0
    yield* Stream.runForEach(content, (chunk) => {
      if (chunk.subarray(0, Math.max(0, 8192 - position)).includes(0)) {
        const message = `${place.name} is not UTF-8 text: it is binary, or UTF-16. Look at it with bash (file, xxd, iconv).`
        return new ToolError({ code: "NOT_UTF8", message })
      }
      position += chunk.length
      hash.update(chunk)
      return Effect.sync(() => take(decoder.decode(chunk, { stream: true })))
    })
    take(decoder.decode())
    if (partial !== "") endLine(partial)

    if (first <= Math.max(total, 1)) {
      const last = first + lines.length - 1
      return { lines, total, seen: { by: "read", name: place.name, sha256: hash.digest("hex"), first, last, total } }
    }
    const message = `${place.name} has ${total} lines, so there is no line ${first}.`
    return yield* new ToolError({ code: "INVALID_ARGS", message })
  })

const withNumber = (number: number, line: string): string => `${String(number).padStart(6)}\t${line}`

/** `more` tells the model how to ask for the lines from a given one on. */
export const numbered = ({ lines, total }: Lines, first: number, more: (next: number) => string): string => {
  if (total === 0) return "(empty file)"
  const last = first + lines.length - 1
  return [
    ...lines.map((line, index) => withNumber(first + index, line)),
    ...(last < total ? [`[lines ${first}-${last} of ${total}. ${more(last + 1)}]`] : []),
    ...(lines.some((line) => line.includes("\ufffd")) ? ["[\ufffd may stand for bytes that are not UTF-8.]"] : [])
  ].join("\n")
}

const excerptLimits = { lines: 60, lineLength: 300 }

/** The changed lines as they are now, with those around them, numbered as `read` would. */
export const changedLines = (hunks: ReadonlyArray<Hunk>): Array<string> => {
  const all = hunks.flatMap(({ newStart, lines }, index) => [
    ...(index === 0 ? [] : ["     …"]),
    ...lines
      .filter((line) => /^[ +]/.test(line))
      .map((line, at) =>
        withNumber(newStart + at, cutLine(line.slice(1).replace(/^\ufeff|\r$/g, ""), excerptLimits.lineLength))
      )
  ])
  const left = all.length - excerptLimits.lines
  return left > 0 ? [...all.slice(0, excerptLimits.lines), `[${left} more lines are not shown.]`] : all
}
