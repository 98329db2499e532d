import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { ToolMessage } from "./Message.js"
import type { Session } from "./Session.js"
import { define, type EventType } from "./SessionEvent.js"

const Done = Schema.Struct({
  trigger: Schema.Literal("manual", "auto"),
  tokensBefore: Schema.Number,
  tokensAfter: Schema.Number
})

export const compactionDone: EventType<typeof Done.Type> = define("compaction/done", Done, { ignorable: true })

/** Compaction failed, and left the history as it was. */
export class CompactionError extends Data.TaggedError("CompactionError")<{ readonly message: string }> {}

/** Estimates of the whole request's size, in tokens. */
export interface Compacted {
  readonly tokensBefore: number
  readonly tokensAfter: number
}

export const describeCompacted = (what: string, { tokensBefore, tokensAfter }: Compacted): string =>
  `${what}: about ${tokensBefore} tokens are now ${tokensAfter}. The log keeps everything.`

export interface CompactionService {
  /** Replaces all that the model sees with a summary. `instructions` say what it should dwell on. */
  readonly compact: (instructions: string) => Effect.Effect<Compacted, CompactionError, Session>
}

/** A preset's way to shorten a history. The log keeps everything. */
export class Compaction extends Context.Tag("bridle/preset/Compaction")<Compaction, CompactionService>() {}

/** Shortens an old tool result, or gives the same object back. Compaction tries this before it pays for a summary. */
export class ToolResultPruner extends Context.Tag("bridle/preset/ToolResultPruner")<
  ToolResultPruner,
  { readonly prune: (result: ToolMessage) => ToolMessage }
>() {}
