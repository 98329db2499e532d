import { isUtf8 } from "node:buffer"
import * as Effect from "effect/Effect"
import type { FileDiff } from "../../../services/Checkpoints.js"
import { hunksOf, unifiedDiff } from "../../shared/text/diff.js"
import { type PathChange, isSame, runsOf, type PathState } from "./changes.js"
import type { Shadow } from "./Shadow.js"

const maxComparedBytes = 1024 ** 2

const isFolder = (state: PathState | undefined): boolean => state === undefined || state.kind === "folder"

/** Folders come and go with their files, so only one that is changed by itself is worth a line. */
export const worthNaming = <A extends PathChange>(changes: ReadonlyArray<A>): Array<A> => {
  const parents = new Set(changes.map(({ path }) => path.slice(0, Math.max(0, path.lastIndexOf("/")))))
  return changes.filter(({ path, before, after }) => !(isFolder(before) && isFolder(after) && parents.has(path)))
}

export const nameOf = ({ path, before, after }: PathChange): string =>
  isFolder(before) && isFolder(after) ? `${path}/` : path

const formOf = ({ before, after }: PathChange): string | undefined => {
  if (before && after && before.kind !== after.kind) return `a ${before.kind}, now a ${after.kind}`
  if ((before ?? after)?.kind === "link") return "a link"
  return before && after && before.mode !== after.mode
    ? `mode ${before.mode.toString(8)}, now ${after.mode.toString(8)}`
    : undefined
}

const diffOf = Effect.fnUntraced(function* ({ objects }: Shadow, change: PathChange, room: number) {
  const { before, after } = change
  const file = (more: Partial<FileDiff>, ...notes: Array<string>): FileDiff => {
    const note = [formOf(change) ?? [], notes].flat().join("; ")
    const status = before === undefined ? "added" : after === undefined ? "deleted" : "changed"
    return { path: nameOf(change), status, added: 0, removed: 0, diff: "", ...more, ...(note && { note }) }
  }
  if (before?.id === after?.id) return file({})
  const [old, now] = [before, after].map((state) => (state?.id ? objects.get(state.id) : Buffer.alloc(0)))
  if (old === undefined || now === undefined) return file({}, "its content is no longer stored")
  if ([old, now].some((bytes) => bytes.includes(0) || !isUtf8(bytes))) return file({}, "not UTF-8 text")
  if (room <= 0 || Math.max(old.length, now.length) > maxComparedBytes) return file({}, "too much to show")
  const hunks = yield* hunksOf(old.toString(), now.toString())
  const count = (sign: string): number => hunks.flatMap(({ lines }) => lines).filter(([it]) => it === sign).length
  const diff = unifiedDiff("", false, hunks).split("\n").slice(2).join("\n")
  const counts = { added: count("+"), removed: count("-") }
  return diff.length > room ? file(counts, "too much to show") : file({ ...counts, diff })
})

/** What the changes come to, file by file. A file that someone else changed in between is there twice. */
export const diffsOf = (
  shadow: Shadow,
  changes: ReadonlyArray<PathChange>,
  most: { readonly files: number; readonly characters: number }
): Effect.Effect<{ readonly files: ReadonlyArray<FileDiff>; readonly more: number }> =>
  Effect.gen(function* () {
    const runs = worthNaming(runsOf(changes).filter(({ before, after }) => !isSame(before, after)))
    const files: Array<FileDiff> = []
    let room = most.characters
    for (const run of runs.slice(0, most.files)) {
      const file = yield* diffOf(shadow, run, room)
      // Comparing takes time even when the result is not shown.
      room -= file.diff.length || file.added + file.removed
      files.push(file)
    }
    return { files, more: runs.length - files.length }
  })
