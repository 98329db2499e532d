// What a session's log says of its checkpoints. The files' contents are in the shadow repository.
import * as Schema from "effect/Schema"
import { define, type EventType, type SessionEvent } from "./SessionEvent.js"

const ignorable = { ignorable: true }

const CallChanges = Schema.Struct({
  turn: Schema.Number,
  /** Names the list of changes in the shadow repository. */
  changes: Schema.optional(Schema.String),
  /** Some of the paths that changed, but whose content the snapshots left out. */
  leftOut: Schema.optional(Schema.Array(Schema.String)),
  /** Git's `HEAD` moved. */
  committed: Schema.optional(Schema.Boolean),
  /** Why what the call changed is not known. */
  failure: Schema.optional(Schema.String)
})
export type CallChanges = typeof CallChanges.Type

/** What one call, perhaps a subagent's, did to the workspace. */
export const checkpointChanged: EventType<CallChanges> = define("checkpoint/changed", CallChanges, ignorable)

export const FileDiff = Schema.Struct({
  path: Schema.String,
  status: Schema.Literal("added", "changed", "deleted"),
  added: Schema.Number,
  removed: Schema.Number,
  /** A unified diff's hunks. */
  diff: Schema.String,
  /** What no diff shows, such as a mode, or why there is none. */
  note: Schema.optional(Schema.String)
})
export type FileDiff = typeof FileDiff.Type

const Summary = Schema.Struct({ turn: Schema.Number, files: Schema.Array(FileDiff), more: Schema.Number })

/** All that a turn changed, cut to size, for front ends. */
export const checkpointSummary: EventType<typeof Summary.Type> = define("checkpoint/summary", Summary, ignorable)

const Restored = Schema.Struct({
  action: Schema.Literal("undo", "redo"),
  /** Names the list of what this did to the files. */
  changes: Schema.optional(Schema.String),
  /** The conversation went back to before this turn's prompt, or with `redo` came back from there. */
  conversation: Schema.optional(Schema.Number),
  /** The turns whose changes it restored, each named by the `seq` of its first change. */
  turns: Schema.Array(Schema.Number)
})
export type Restored = typeof Restored.Type

/** Logged by `/undo`, `/rewind` and `/redo`. */
export const checkpointRestored: EventType<Restored> = define("checkpoint/restored", Restored, ignorable)

/** What a turn changed. Its `seq` is that of the first change. */
export interface TurnChanges {
  readonly seq: number
  readonly turn: number
  readonly calls: Array<CallChanges>
}

export interface Undone extends Restored {
  readonly seq: number
  readonly taken: ReadonlyArray<TurnChanges>
}

export interface CheckpointState {
  /** `/undo` takes the last. */
  readonly standing: ReadonlyArray<TurnChanges>
  /** `/redo` takes the last. */
  readonly undone: ReadonlyArray<Undone>
}

export const checkpointsOf = (log: ReadonlyArray<SessionEvent>): CheckpointState => {
  let standing: Array<TurnChanges> = []
  const undone: Array<Undone> = []
  for (const event of log) {
    if (checkpointChanged.is(event)) {
      const { seq, data } = event
      const last = standing.at(-1)
      if (last?.turn === data.turn) last.calls.push(data)
      else standing.push({ seq, turn: data.turn, calls: [data] })
    } else if (checkpointRestored.is(event)) {
      const { action, turns } = event.data
      if (action === "redo") standing.push(...(undone.pop()?.taken ?? []))
      else {
        undone.push({ ...event.data, seq: event.seq, taken: standing.filter(({ seq }) => turns.includes(seq)) })
        standing = standing.filter(({ seq }) => !turns.includes(seq))
      }
    }
  }
  return { standing, undone }
}
