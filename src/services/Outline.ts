import * as Schema from "effect/Schema"
import { Usage } from "./Message.js"
import type { Pending } from "./Pending.js"
import type { SessionHeader } from "./SessionEvent.js"

/** Where a log has got to. It is plain JSON, so that an index can keep it and fold on from there. */
export const Outline = Schema.Struct({
  workspace: Schema.String,
  title: Schema.optional(Schema.String),
  preset: Schema.String,
  model: Schema.optional(Schema.String),
  turn: Schema.Number,
  usage: Usage,
  /** The ids of the messages that wait. */
  queued: Schema.Array(Schema.String),
  nextSeq: Schema.Number
})
export type Outline = typeof Outline.Type

/** What can be said of a session without its events. */
export interface SessionOutline extends Outline {
  readonly header: SessionHeader
  readonly pending: Pending
}
