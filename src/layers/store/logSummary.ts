import * as fs from "node:fs"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { SessionSummary } from "../../services/SessionStore.js"
import { errorCode } from "../shared/config/configFile.js"
import { describeError } from "../shared/text/describeError.js"
import { damaged, eventOf, headerOf, isBlank, newline } from "./logFormat.js"

const firstReadBytes = 4096
const longReadBytes = 1 << 20

export const readAt = (fd: number, start: number, end: number): Buffer => {
  const buffer = Buffer.allocUnsafe(end - start)
  return buffer.subarray(0, fs.readSync(fd, buffer, 0, buffer.length, start))
}

const firstLine = (fd: number, size: number): Buffer => {
  for (let length = firstReadBytes; ; length *= 4) {
    const start = readAt(fd, 0, Math.min(size, length))
    const end = start.indexOf(newline)
    if (end !== -1) return start.subarray(0, end)
    if (length >= Math.min(size, longReadBytes)) return start
  }
}

/** The lines after the header that hold `text`, last first, each without the newline before it. */
function* linesFromEnd(fd: number, size: number, text: string): Generator<Buffer> {
  for (let end = size, length = firstReadBytes; end > 0;) {
    const start = Math.max(0, end - length)
    const block = readAt(fd, start, end)
    const first = block.indexOf(newline)
    if (first === -1 && start === 0) return
    // If the block holds no newline, read it again with a longer length.
    if (first === -1 || length < longReadBytes) length *= 4
    if (first === -1) continue
    for (let rest = block.subarray(first); rest.length > 0;) {
      const found = rest.lastIndexOf(text)
      if (found === -1) break
      const before = rest.lastIndexOf(newline, found)
      const after = rest.indexOf(newline, before + 1)
      yield rest.subarray(before + 1, after === -1 ? rest.length : after)
      rest = rest.subarray(0, before)
    }
    end = start + first
  }
}

export const withFile = <A>(file: string, use: (fd: number, stats: fs.Stats) => A): A => {
  const fd = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK)
  try {
    return use(fd, fs.fstatSync(fd))
  } finally {
    fs.closeSync(fd)
  }
}

/** Whether the process ran out of descriptors or memory, which says nothing about the file. */
export const isShortage = (error: unknown): boolean => /^E(MFILE|NFILE|NOMEM)$/.test(String(errorCode(error)))

/** Gives `undefined` for a log that cannot be read, so that one bad log does not fail a whole listing. */
export const unlessUnreadable = <A>(read: () => A): A | undefined => {
  try {
    return read()
  } catch (error) {
    if (isShortage(error)) throw error
    return undefined
  }
}

/** From the first and last lines alone, so without the title. `undefined` if the file has gone. */
export const summarise = (id: string, file: string): SessionSummary | undefined => {
  try {
    return withFile(file, (fd, { size, mtimeMs }) => {
      const read = headerOf(id, file, firstLine(fd, size))
      if (Either.isLeft(read)) return { id, updatedAt: Math.floor(mtimeMs), damaged: read.left.message }
      const header = read.right
      let mayBeTorn = true
      for (const line of linesFromEnd(fd, size, "\n")) {
        const event = eventOf(line)
        if (event !== undefined) return { id, header, updatedAt: event.time }
        if (!mayBeTorn && !isBlank(line)) {
          const { message } = damaged(id, file, "The last line is not an event.")
          return { id, header, updatedAt: Math.floor(mtimeMs), damaged: message }
        }
        mayBeTorn = false
      }
      return { id, header, updatedAt: header.createdAt }
    })
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined
    if (isShortage(error)) throw error
    return { id, updatedAt: 0, damaged: `${file}: ${describeError(error)}` }
  }
}

/** Searches the bytes, and parses only the lines that could be a title. A log that cannot be read has none. */
export const lastTitle = (file: string): string | undefined => {
  try {
    return withFile(file, (fd, { size }) => {
      for (const line of linesFromEnd(fd, size, '"session/title"')) {
        const event = eventOf(line)
        if (event?.type !== "session/title" || !Predicate.hasProperty(event.data, "title")) continue
        if (typeof event.data.title === "string") return event.data.title
      }
      return undefined
    })
  } catch {
    return undefined
  }
}
