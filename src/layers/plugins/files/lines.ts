import * as Effect from "effect/Effect"
import { ToolError } from "../../../services/Tool.js"
import type { Place } from "../../shared/files/access.js"
import { onDisk, type OpenFile } from "./disk.js"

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
export const readLines = (place: Place, { handle }: OpenFile, range: Range): Effect.Effect<Lines, ToolError> =>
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
    const buffer = Buffer.allocUnsafe(256 * 1024)
    for (let position = 0; ;) {
      const { bytesRead } = yield* onDisk(place, () => handle.read(buffer, 0, buffer.length, position))
      const chunk = buffer.subarray(0, bytesRead)
      if (position === 0 && chunk.subarray(0, 8192).includes(0)) {
        const message = `${place.name} is not UTF-8 text: it is binary, or UTF-16. Look at it with bash (file, xxd, iconv).`
        return yield* new ToolError({ code: "NOT_UTF8", message })
      }
      const pieces = (partial + decoder.decode(chunk, { stream: bytesRead > 0 })).split("\n")
      // Two more than are shown: one tells that the line was longer, and one may be its carriage return.
      partial = (pieces.pop() ?? "").slice(0, maxLineLength + 2)
      pieces.forEach(endLine)
      if (bytesRead === 0) break
      position += bytesRead
    }
    if (partial !== "") endLine(partial)

    if (first <= Math.max(total, 1)) return { lines, total }
    const message = `${place.name} has ${total} lines, so there is no line ${first}.`
    return yield* new ToolError({ code: "INVALID_ARGS", message })
  })

/** `more` tells the model how to ask for the lines from a given one on. */
export const numbered = ({ lines, total }: Lines, first: number, more: (next: number) => string): string => {
  if (total === 0) return "(empty file)"
  const last = first + lines.length - 1
  return [
    ...lines.map((line, index) => `${String(first + index).padStart(6)}\t${line}`),
    ...(last < total ? [`[lines ${first}-${last} of ${total}. ${more(last + 1)}]`] : []),
    ...(lines.some((line) => line.includes("\ufffd")) ? ["[\ufffd may stand for bytes that are not UTF-8.]"] : [])
  ].join("\n")
}
