import * as Effect from "effect/Effect"
import type { WorkspaceTree } from "../../../services/WorkspaceTree.js"
import { describeError } from "../../shared/text/describeError.js"
import { type PathChange, CheckpointError, isSame, type UnbrokenChange, runsOf, type PathState } from "./changes.js"
import type { Shadow } from "./Shadow.js"
import { lookAt, pacer, stateOf } from "./snapshot.js"

export interface Skipped {
  readonly change: PathChange
  readonly reason: string
  /** The path of the saved content that would have been restored. */
  readonly copy: string | undefined
}

export interface Restoration {
  /** What was done to the files. */
  readonly done: ReadonlyArray<PathChange>
  /** The paths among those that were found restored. They count as done, so that `/redo` covers them. */
  readonly already: ReadonlySet<string>
  readonly skipped: ReadonlyArray<Skipped>
  /** Paths that were only partly restored, since someone else wrote to them between two calls. */
  readonly partly: ReadonlyArray<string>
}

const isFolder = (state: PathState | undefined): boolean => state?.kind === "folder"

/** A folder is emptied before it goes, made before it is filled, and made read-only last. */
const inOrder = (runs: ReadonlyArray<UnbrokenChange>): Array<UnbrokenChange> => {
  const goes = ({ before, after }: UnbrokenChange): boolean =>
    before === undefined || (isFolder(after) && !isFolder(before))
  const opens = ({ before, after }: UnbrokenChange): boolean => isFolder(before) && isFolder(after)
  return [...runs.filter(opens), ...runs.filter(goes).reverse(), ...runs.filter((run) => !opens(run) && !goes(run))]
}

/**
 * Takes back changes, given oldest first. A path is only replaced while it holds what the last of them left there, and
 * that is saved first. So nothing is lost: taking back `done` puts it all back.
 */
export const takeBack = (
  tree: WorkspaceTree,
  shadow: Shadow,
  changes: ReadonlyArray<PathChange>
): Effect.Effect<Restoration> =>
  Effect.gen(function* () {
    const { objects, limits } = shadow
    const latest = [...new Map(runsOf(changes).map((run) => [run.path, run])).values()]
    const [done, skipped]: [Array<PathChange>, Array<Skipped>] = [[], []]
    const already = new Set<string>()
    /** Folders that could not be brought back. */
    const missingFolders: Array<string> = []
    const closing: Array<Effect.Effect<void, unknown>> = []
    const pace = pacer()

    const restore = Effect.fnUntraced(function* ({ path, before, after }: UnbrokenChange) {
      const refuse = (message: string): CheckpointError => new CheckpointError({ message })
      if (tree.access(path) !== "write") return yield* refuse("the sandbox allows no change to it")
      const found = yield* lookAt(tree, objects, limits, path, true)
      const [now, isKnown] = [stateOf(found), found === undefined || found.id !== undefined]
      // The path is already restored, for example by an undo that was cut short.
      if (isKnown && isSame(now, before)) return void already.add(path)
      if (!isKnown || !isSame(now, after)) return yield* refuse("it has changed since")
      if (isFolder(now) && !isFolder(before) && (yield* tree.list(path)).length > 0) {
        return yield* refuse("it holds other files")
      }
      if (before === undefined) return yield* tree.put(path, undefined, found)
      if (missingFolders.some((folder) => path.startsWith(`${folder}/`)))
        return yield* refuse("its folder is not there")
      const bytes = before.id === "" ? new Uint8Array() : objects.get(before.id)
      if (bytes === undefined) return yield* refuse("its earlier content is no longer stored")
      const mode = isFolder(before) ? before.mode | 0o700 : before.mode
      yield* tree.put(path, { ...before, mode, bytes }, found)
      if (mode !== before.mode)
        closing.unshift(Effect.flatMap(tree.entry(path), (it) => tree.put(path, { ...before, bytes }, it)))
    })

    for (const run of inOrder(latest.filter(({ before, after }) => !isSame(before, after)))) {
      const { path, before, after } = run
      yield* restore(run).pipe(
        Effect.catchAllDefect(Effect.fail),
        Effect.match({
          onSuccess: () => done.push({ path, before: after, after: before }),
          onFailure: (error) => {
            const copy = before?.kind === "file" && objects.touch(before.id) ? objects.fileOf(before.id) : undefined
            if (isFolder(before) && !isFolder(after)) missingFolders.push(path)
            skipped.push({ change: run, reason: describeError(error), copy })
          }
        }),
        Effect.zipRight(pace())
      )
    }
    yield* Effect.forEach(closing, Effect.ignoreLogged)
    const isSkipped = new Set(skipped.map(({ change }) => change.path))
    const partly = latest.filter(({ path, isResumed }) => isResumed && !isSkipped.has(path)).map(({ path }) => path)
    return { done: done.sort((a, b) => (a.path < b.path ? -1 : 1)), already, skipped, partly }
  })
