import * as Data from "effect/Data"
import * as Schema from "effect/Schema"

export class CheckpointError extends Data.TaggedError("CheckpointError")<{ readonly message: string }> {}

/** What is at a path. `id` names a file's content or a link's target, and is empty for a folder. */
export const State = Schema.Struct({
  kind: Schema.Literal("file", "folder", "link"),
  mode: Schema.Number,
  id: Schema.String
})
export type State = typeof State.Type

/** A side that is absent means that nothing is there. */
export const Change = Schema.Struct({
  path: Schema.String,
  before: Schema.optional(State),
  after: Schema.optional(State)
})
export type Change = typeof Change.Type

export const isSame = (a: State | undefined, b: State | undefined): boolean =>
  a?.kind === b?.kind && a?.id === b?.id && (a?.kind === "link" || a?.mode === b?.mode)

/** A run of changes to one path with nobody else's in between. */
export interface Run extends Change {
  /** Someone else changed the path before this run, and after an earlier one. */
  readonly isResumed: boolean
}

/** Joins changes, given oldest first, that follow on from each other. The result is sorted by path, then by age. */
export const runsOf = (changes: ReadonlyArray<Change>): Array<Run> => {
  const byPath = new Map<string, Array<Run>>()
  for (const change of changes) {
    const runs = byPath.get(change.path) ?? []
    const last = runs.at(-1)
    byPath.set(change.path, runs)
    // Two calls that ran side by side may both have seen the same change.
    if (last && (isSame(last.after, change.before) || isSame(last.before, change.before))) {
      runs.splice(-1, 1, { ...last, after: change.after })
    } else runs.push({ ...change, isResumed: last !== undefined })
  }
  return [...byPath].sort(([a], [b]) => (a < b ? -1 : 1)).flatMap(([, runs]) => runs)
}
