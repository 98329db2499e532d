// Reads a log file a piece at a time, so that neither memory nor a pause grows with its length.
import * as fs from "node:fs"
import * as Either from "effect/Either"
import type { SessionEvent } from "../../services/SessionEvent.js"
import type { LogPage } from "../../services/SessionStore.js"
import { eventOf, headerOf, isBlank, newline, pageBytes } from "./logFormat.js"
import { readAt, withFile } from "./logSummary.js"

const probeBytes = 4096
/** Less than an index takes at once, since many readers may each parse a page in one turn of the event loop. */
const readerBytes = pageBytes / 2

/** Identifies the file. A different value means that the log was deleted or replaced. */
export const identityOf = ({ ino, birthtimeMs }: fs.Stats): string => `${ino}:${birthtimeMs}`

/** The whole lines in about `length` bytes, and at least one. Only at `end` may the last lack its newline. */
export const linesAt = (fd: number, start: number, end: number, length: number = pageBytes): Buffer => {
  const block = readAt(fd, start, Math.max(start, Math.min(end, start + length)))
  if (block.length < length) return block
  const last = block.lastIndexOf(newline)
  return last === -1 ? linesAt(fd, start, end, length * 2) : block.subarray(0, last + 1)
}

/** With its newline. */
export const lineAt = (fd: number, start: number, end: number): Buffer => {
  const lines = linesAt(fd, start, end, probeBytes)
  return lines.subarray(0, lines.indexOf(newline) + 1 || lines.length)
}

/** `length` leaves out a torn last line. `undefined` if the lines are not the events from `firstSeq` on. */
export const eventsIn = (
  lines: Buffer,
  firstSeq: number
): { readonly events: Array<SessionEvent>; readonly length: number } | undefined => {
  const events: Array<SessionEvent> = []
  let length = 0
  while (length < lines.length) {
    const end = lines.indexOf(newline, length)
    const line = lines.subarray(length, end === -1 ? lines.length : end)
    const event = eventOf(line)
    if (event?.seq === firstSeq + events.length) events.push(event)
    else if (end === -1 && event === undefined) break
    else if (!isBlank(line)) return undefined
    length = end === -1 ? lines.length : end + 1
  }
  return { events, length }
}

interface Place {
  readonly offset: number
  readonly seq: number
}

/** By bisection, the start of a line at or shortly before event `seq`. */
const seek = (fd: number, first: Place, size: number, seq: number): Place => {
  let [low, high] = [first, size]
  while (low.seq < seq && high - low.offset > probeBytes) {
    const middle = Math.floor((low.offset + high) / 2)
    const offset = middle + lineAt(fd, middle, size).length
    const event = offset < high ? eventOf(lineAt(fd, offset, size)) : undefined
    if (event !== undefined && event.seq <= seq) low = { offset, seq: event.seq }
    else high = middle
  }
  return low
}

const versionOf = (stats: fs.Stats): string => `${identityOf(stats)}:${stats.size}:${stats.ctimeMs}`

/** `undefined` if the log is damaged there. A page's bookmark is the file's version, and the place after the page. */
export const readPage = (id: string, file: string, from: number, last: LogPage | undefined): LogPage | undefined => {
  const [seen, offset, seq] = last?.bookmark?.split(" ") ?? []
  const isUnchanged = Number(seq) === from && seen === versionOf(fs.statSync(file))
  if (last?.events.length === 0 && isUnchanged) return last

  return withFile(file, (fd, stats) => {
    const first = lineAt(fd, 0, stats.size)
    const header = Either.getOrUndefined(headerOf(id, file, first))
    if (header === undefined) return undefined
    let place = isUnchanged
      ? { offset: Number(offset), seq: from }
      : seek(fd, { offset: first.length, seq: 0 }, stats.size, from)
    for (;;) {
      const read = eventsIn(linesAt(fd, place.offset, stats.size, readerBytes), place.seq)
      if (read === undefined) return undefined
      const events = read.events.slice(Math.max(0, from - place.seq))
      place = { offset: place.offset + read.length, seq: place.seq + read.events.length }
      if (events.length > 0 || read.length === 0) {
        return { header, events, bookmark: `${versionOf(stats)} ${place.offset} ${place.seq}` }
      }
    }
  })
}
