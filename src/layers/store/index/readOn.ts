import * as fs from "node:fs/promises"
import { buffer } from "node:stream/consumers"
import * as Either from "effect/Either"
import { nothingPending, type Pending } from "../../../services/Pending.js"
import type { SessionEvent, SessionHeader } from "../../../services/SessionEvent.js"
import { pendingAfter } from "../../shared/log/pendingIn.js"
import { type Digest, digestOf } from "../../shared/log/searchable.js"
import { eventOf, headerOf, isBlank, newline } from "../logFormat.js"

/** How far the index has read a log, and what it found. */
export interface Reading {
  readonly header: SessionHeader
  readonly bytes: number
  readonly nextSeq: number
  readonly pending: Pending
}

/** A reading, and the events that it took in. */
export interface Gain extends Reading {
  readonly digest: Digest
  /** It was read from its start, so nothing that was known of it holds. */
  readonly whole: boolean
  /** The time of the last of those events. */
  readonly updatedAt: number | undefined
}

/** Folds in the whole lines that follow a reading. `undefined` if they are not its next events. */
const foldLines = (from: Reading, lines: Buffer): Gain | undefined => {
  const events: Array<SessionEvent> = []
  let start = 0
  while (start < lines.length) {
    const found = lines.indexOf(newline, start)
    const end = found === -1 ? lines.length : found + 1
    const line = lines.subarray(start, found === -1 ? end : found)
    const event = eventOf(line)
    if (event?.seq === from.nextSeq + events.length) events.push(event)
    else if (found === -1) break
    else if (!isBlank(line)) return undefined
    start = end
  }
  const pending = pendingAfter(from.header, events, from.pending)
  return {
    ...from,
    bytes: from.bytes + start,
    nextSeq: from.nextSeq + events.length,
    pending,
    digest: digestOf(events),
    whole: from.nextSeq === 0,
    updatedAt: events.at(-1)?.time
  }
}

/** Reads only what a log has gained since `known`, or else all of it. `undefined` if it is damaged. */
export const readOn = async (id: string, file: string, known: Reading | undefined): Promise<Gain | undefined> => {
  if (known !== undefined) {
    const gained = foldLines(known, await buffer((await fs.open(file)).createReadStream({ start: known.bytes })))
    if (gained !== undefined) return gained
  }
  const whole = await fs.readFile(file)
  const bytes = whole.indexOf(newline) + 1 || whole.length
  const header = Either.getOrUndefined(headerOf(id, file, whole.subarray(0, bytes)))
  return header && foldLines({ header, bytes, nextSeq: 0, pending: nothingPending }, whole.subarray(bytes))
}
