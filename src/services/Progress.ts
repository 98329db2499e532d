// Work in progress, which is never logged. Only a reader that asks for it gets it, since it is no `LiveEvent`.
import * as Schema from "effect/Schema"
import type { LiveEvent } from "./SessionEvent.js"

/** A running call keeps this many characters of the end of its output. */
export const maxLiveOutput: number = 32 * 1024

const seq = Schema.optional(Schema.Undefined)

export const ProgressEvent = Schema.Union(
  /** More of a running call's output, terminal colours included. With `replace`, it stands for all that came before. */
  Schema.Struct({
    type: Schema.Literal("tool/output"),
    seq,
    data: Schema.Struct({ callId: Schema.String, text: Schema.String, replace: Schema.optional(Schema.Boolean) })
  }),
  /** For a reader that joins in the middle of a reply: all of it so far, in place of any earlier deltas. */
  Schema.Struct({
    type: Schema.Literal("assistant/draft"),
    seq,
    data: Schema.Struct({ text: Schema.String, reasoning: Schema.String })
  })
)
export type ProgressEvent = typeof ProgressEvent.Type

/** What `watch` gives, and `SessionView` takes. Later versions may add kinds, so skip any that you do not know. */
export type WatchedEvent = LiveEvent | ProgressEvent

export const isLive = (event: WatchedEvent): event is LiveEvent =>
  event.seq !== undefined || event.type === "assistant/delta"
