import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../services/decoding.js"
import { logVersion, SessionEvent, SessionHeader } from "../../services/SessionEvent.js"
import { type StoredSession, StoreError } from "../../services/SessionStore.js"

export const newline = 0x0a

/** About how much of a log is parsed at once, by a reader that does not need all of it. */
export const pageBytes: number = 128 * 1024

const utf8 = new TextDecoder("utf-8", { fatal: true })
const validateHeader = Schema.validateEither(SessionHeader, { onExcessProperty: "preserve" })
const isEvent = Schema.is(SessionEvent)

export const encodeLines = (values: ReadonlyArray<SessionHeader | SessionEvent>): string => {
  let text = ""
  for (const value of values) text += `${JSON.stringify(value)}\n`
  return text
}

/** `undefined` unless the line is JSON. */
const parseLine = (line: Uint8Array): unknown => {
  try {
    return JSON.parse(utf8.decode(line))
  } catch {
    return undefined
  }
}

export const isBlank = (line: Uint8Array): boolean => line.every((byte) => byte === 0x20 || byte === 0x0d || byte === 9)

export const eventOf = (line: Uint8Array): SessionEvent | undefined => {
  const value = parseLine(line)
  return isEvent(value) ? value : undefined
}

export const damaged = (sessionId: string, place: string, problem: string): StoreError =>
  new StoreError({ reason: "damaged", sessionId, message: `${place}: ${problem} The file was left as it is.` })

export const headerOf = (id: string, file: string, line: Uint8Array): Either.Either<SessionHeader, StoreError> => {
  const refuse = (problem: string): Either.Either<never, StoreError> => Either.left(damaged(id, `${file}:1`, problem))
  const value = parseLine(line)
  if (!Predicate.hasProperty(value, "version")) return refuse("This is not the header of a session log.")
  if (typeof value.version === "number" && value.version > logVersion) {
    return refuse(`The log has format version ${value.version}, and this Bridle reads ${logVersion}. Upgrade Bridle.`)
  }
  const header = validateHeader(value)
  if (Either.isLeft(header)) return refuse(`The header is damaged: ${describeParseError(header.left)}.`)
  const named = header.right.id
  return named === id ? Either.right(header.right) : refuse(`This is session ${named}. Name the file ${named}.jsonl.`)
}

export interface ParsedLog extends StoredSession {
  /** The length without a torn last line. */
  readonly soundBytes: number
}

/** Parses a log. A last line with no newline is torn unless it is valid JSON, which a partial event never is. */
export const parseLog = (id: string, file: string, bytes: Buffer): Either.Either<ParsedLog, StoreError> => {
  const endOfLine = (start: number): number => {
    const end = bytes.indexOf(newline, start)
    return end === -1 ? bytes.length : end
  }
  let end = endOfLine(0)
  return Either.flatMap(headerOf(id, file, bytes.subarray(0, end)), (header) => {
    const events: Array<SessionEvent> = []
    for (let number = 2; end + 1 < bytes.length; number++) {
      const start = end + 1
      end = endOfLine(start)
      const line = bytes.subarray(start, end)
      if (isBlank(line)) continue
      const value = parseLine(line)
      if (value === undefined && end === bytes.length) return Either.right({ header, events, soundBytes: start })
      if (!isEvent(value)) return Either.left(damaged(id, `${file}:${number}`, "This line is not an event."))
      if (value.seq !== events.length) {
        const problem = `Event ${events.length} belongs here, but this is event ${value.seq}.`
        return Either.left(damaged(id, `${file}:${number}`, problem))
      }
      events.push(value)
    }
    return Either.right({ header, events, soundBytes: bytes.length })
  })
}
