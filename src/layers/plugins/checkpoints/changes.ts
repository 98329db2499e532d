import * as Data from "effect/Data"
import * as Schema from "effect/Schema"

export class CheckpointError extends Data.TaggedError("CheckpointError")<{ readonly message: string }> {}

/** What is at a path. `id` names a file's content or a link's target, and is empty for a folder. */
export const PathState = Schema.Struct({
  kind: Schema.Literal("file", "folder", "link"),
  mode: Schema.Number,
  id: Schema.String
})
export type PathState = typeof PathState.Type

/** A side that is absent means that nothing is there. */
export const PathChange = Schema.Struct({
  path: Schema.String,
  before: Schema.optional(PathState),
  after: Schema.optional(PathState)
})
export type PathChange = typeof PathChange.Type

export const isSame = (a: PathState | undefined, b: PathState | undefined): boolean =>
  a?.kind === b?.kind && a?.id === b?.id && (a?.kind === "link" || a?.mode === b?.mode)

/** A run of changes to one path with nobody else's in between. */
export interface UnbrokenChange extends PathChange {
  /** Someone else changed the path before this run, and after an earlier one. */
  readonly isResumed: boolean
}

/** Joins changes, given oldest first, that follow on from each other. The result is sorted by path, then by age. */
export const runsOf = (changes: ReadonlyArray<PathChange>): Array<UnbrokenChange> => {
  const byPath = new Map<string, Array<UnbrokenChange>>()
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
