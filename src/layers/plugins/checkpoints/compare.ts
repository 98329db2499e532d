/** What differs between two snapshots. */
import { isSame, type PathChange } from "./changes.js"
import { isGit, lookUp, type SnapshotEntry, stateOf, type TreeSnapshot } from "./snapshot.js"

export interface Difference {
  readonly changes: Array<PathChange>
  /** Changed, but left out on one side or both. A path that a snapshot left out is never taken for a new one. */
  readonly leftOut: Array<string>
}

const seemsChanged = (a: SnapshotEntry | undefined, b: SnapshotEntry | undefined): boolean =>
  a === undefined ||
  b === undefined ||
  (!isGit(a.name) && (a.inode !== b.inode || a.size !== b.size || (!Number.isNaN(a.stamp) && a.stamp !== b.stamp)))

const savedInodes = (node: SnapshotEntry, inodes = new Set<number>()): Set<number> => {
  if (node.id !== undefined) inodes.add(node.inode)
  for (const child of node.children ?? []) savedInodes(child, inodes)
  return inodes
}

/**
 * Whether a file existed before the snapshot but was not saved in it, as after `mv .env notes`. The call only moved
 * such a file, and did not create it.
 */
export const movedInSince = ({ root, takenAt }: TreeSnapshot): ((node: SnapshotEntry) => boolean) => {
  let saved: Set<number> | undefined
  return ({ madeBy = Infinity, inode }) => madeBy < takenAt && !(saved ??= savedInodes(root)).has(inode)
}

export const compare = (
  path: string,
  a: SnapshotEntry | undefined,
  b: SnapshotEntry | undefined,
  found: Difference,
  isMovedIn: (node: SnapshotEntry) => boolean = () => false
): Difference => {
  if (a === b) return found
  if ((a && a.id === undefined) || (b && (b.id === undefined || (a?.inode !== b.inode && isMovedIn(b))))) {
    if (seemsChanged(a, b)) found.leftOut.push((a ?? b)?.kind === "folder" ? `${path}/` : path)
    return found
  }
  const [before, after] = [stateOf(a), stateOf(b)]
  if (!isSame(before, after)) found.changes.push({ path, before, after })
  if (a?.children === b?.children) return found
  const [olds, news] = [a?.children ?? [], b?.children ?? []]
  const [oldOne, newOne] = [lookUp(olds), lookUp(news)]
  const prefix = path === "" ? "" : `${path}/`
  olds.forEach((old, index) => {
    const now = newOne(old.name, index)
    if (now !== old) compare(prefix + old.name, old, now, found, isMovedIn)
  })
  news.forEach((now, index) => {
    if (oldOne(now.name, index) === undefined) compare(prefix + now.name, undefined, now, found, isMovedIn)
  })
  return found
}
