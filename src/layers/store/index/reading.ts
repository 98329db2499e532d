// How far an index has read a log, and what it found. Every store's index keeps this for each log.
import * as Schema from "effect/Schema"
import { Outline, type SessionOutline } from "../../../services/Outline.js"
import { Pending } from "../../../services/Pending.js"
import type { SessionEvent, SessionHeader } from "../../../services/SessionEvent.js"
import { isSound } from "../../shared/log/isSound.js"
import { outlineAfter } from "../../shared/log/outline.js"
import { isPending } from "../../shared/log/pendingIn.js"

/** `faulty`: the data of some event is damaged. Only a read of the log can say how. */
const Reading = Schema.Struct({ ...Outline.fields, pending: Pending, faulty: Schema.Boolean })
export type Reading = typeof Reading.Type

/** As a column holds it. */
export const StoredReading: Schema.Schema<Reading, string> = Schema.parseJson(Reading)

export const readOn = (header: SessionHeader, events: ReadonlyArray<SessionEvent>, from?: Reading): Reading => {
  const sound = events.filter(isSound)
  const { header: _, ...outline } = outlineAfter(header, sound, from && { ...from, header })
  const faulty = from?.faulty === true || sound.length < events.length
  return { ...outline, nextSeq: (from?.nextSeq ?? 0) + events.length, faulty }
}

export const outlineOf = (header: SessionHeader, { faulty, ...outline }: Reading): SessionOutline | undefined =>
  faulty ? undefined : { ...outline, header }

export const pendingColumn = (reading: Reading | undefined): string | null =>
  reading && isPending(reading.pending) ? JSON.stringify(reading.pending) : null
