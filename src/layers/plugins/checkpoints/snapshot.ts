/** A snapshot is a tree in memory. What has not changed since the last one is not read again. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { WorkspaceError } from "../../../services/Workspace.js"
import type { TreeEntry, WorkspaceTree } from "../../../services/WorkspaceTree.js"
import { type PathChange, CheckpointError, isSame, type PathState } from "./changes.js"
import { IgnoreRules } from "./IgnoreRules.js"
import { type ObjectStore, onDiskBytes } from "./ObjectStore.js"

export interface SnapshotEntry extends TreeEntry {
  /** Of its saved content. Absent if the snapshot left it out. */
  id?: string | undefined
  /** For a folder that was not left out. */
  children?: ReadonlyArray<SnapshotEntry> | undefined
  /** The key of the ignore rules that its children were judged by. */
  rules?: string | undefined
}

export interface TreeSnapshot {
  readonly root: SnapshotEntry
  readonly head: string
  readonly takenAt: number
}

export const CheckpointLimits = Schema.Struct({
  maxFileBytes: Schema.optionalWith(Schema.Positive, { default: () => 10 * 1024 ** 2 }),
  maxFiles: Schema.optionalWith(Schema.Positive, { default: () => 200_000 }),
  /** For one workspace. A snapshot may take half of it. */
  maxBytes: Schema.optionalWith(Schema.Positive, { default: () => 1024 ** 3 }),
  maxTotalBytes: Schema.optionalWith(Schema.Positive, { default: () => 5 * 1024 ** 3 }),
  maxAgeDays: Schema.optionalWith(Schema.Positive, { default: () => 14 }),
  /** How long a call waits for a snapshot. */
  maxWaitMs: Schema.optionalWith(Schema.Positive, { default: () => 15_000 })
})
export type CheckpointLimits = typeof CheckpointLimits.Type

export interface VisibleTree {
  readonly tree: WorkspaceTree
  /** Differs when the sandbox hides other paths. */
  readonly hiding: string
}

export const isGit = (name: string): boolean => name.toLowerCase() === ".git"

const isUnchanged = (a: TreeEntry, b: TreeEntry): boolean =>
  a.stamp === b.stamp && a.inode === b.inode && a.size === b.size && a.mode === b.mode

const isSavedFile = ({ kind, id }: SnapshotEntry): boolean => kind === "file" && id !== undefined

/** Lets other sessions run, if this one has had the thread for a while. */
export const pacer = (): (() => Effect.Effect<void>) => {
  let since = performance.now()
  const rest = Effect.async<void>((resume) => {
    setImmediate(() => {
      since = performance.now()
      resume(Effect.void)
    })
  })
  return () => (performance.now() - since < 20 ? Effect.void : rest)
}

/** A file that cannot be read is left out. Any other fault, such as a full disk, fails the snapshot. */
const unlessUnreadable = <A>(read: Effect.Effect<A, WorkspaceError>): Effect.Effect<A | undefined, WorkspaceError> =>
  Effect.catchIf(
    read,
    ({ code }) => code !== "IO_ERROR",
    () => Effect.succeed(undefined)
  )

const save = (tree: WorkspaceTree, objects: ObjectStore, path: string, node: SnapshotEntry, durable = false) =>
  Effect.map(unlessUnreadable(tree.read(path)), (bytes) => void (node.id = bytes && objects.put(bytes, durable)))

export interface SnapshotBasis {
  readonly last: SnapshotEntry | undefined
  /** What `last` saved stays saved, although the rules may have come to ignore it. */
  readonly follows: boolean
  /** Reads each folder's names again, even if its stamp says that they are the same. */
  readonly relists: boolean
}

export const takeSnapshot = Effect.fnUntraced(function* (
  { tree, hiding }: VisibleTree,
  objects: ObjectStore,
  limits: CheckpointLimits,
  { last, follows, relists }: SnapshotBasis
) {
  const [pace, takenAt] = [pacer(), Date.now()]
  const unread: Array<readonly [string, SnapshotEntry]> = []
  let [files, bytes] = [0, 0]

  const walk: (
    folder: SnapshotEntry,
    prefix: string,
    outer: IgnoreRules,
    old: SnapshotEntry | undefined
  ) => Effect.Effect<void, WorkspaceError | CheckpointError> = Effect.fnUntraced(
    function* (folder, prefix, outer, old) {
      const hasSameNames = !relists && prefix !== "" && old !== undefined && isUnchanged(old, folder)
      const listing = tree.list(prefix.slice(0, -1), hasSameNames ? old.children : undefined)
      const entries = yield* prefix === "" ? listing : unlessUnreadable(listing)
      if (entries === undefined) return
      const hasRules = entries.some(({ name, kind }) => name === ".gitignore" && kind === "file")
      const text = hasRules ? yield* unlessUnreadable(tree.read(`${prefix}.gitignore`)) : undefined
      const rules = text ? outer.with({ prefix: "", text: new TextDecoder().decode(text) }, prefix) : outer
      const known = lookUp(old?.children ?? [])
      const children: Array<SnapshotEntry> = (folder.children = [])
      folder.id = ""
      folder.rules = rules.key

      // Most of a large workspace: a folder of saved files, none of which has changed.
      const olds = old?.rules === rules.key ? old.children : undefined
      if (olds?.length === entries.length && olds.every((was, at) => was === entries[at] && isSavedFile(was))) {
        folder.children = olds
        files += olds.length
        bytes += olds.reduce((sum, { size }) => sum + onDiskBytes(size), 0)
        return yield* pace()
      }

      for (const listed of entries) {
        const was = known(listed.name, children.length)
        // An earlier snapshot's entry is never changed, since a call may still be compared with it.
        const entry: SnapshotEntry =
          listed === was ? { ...was, id: undefined, children: undefined, rules: undefined } : listed
        const wasSaved = was?.id !== undefined && was.kind === entry.kind
        const isFolder = entry.kind === "folder"
        let isSaved = entry.kind !== "other" && (isFolder || entry.size <= limits.maxFileBytes)
        if (isSaved && !(wasSaved && old?.rules === rules.key)) {
          const path = prefix + entry.name
          isSaved = !isGit(entry.name) && tree.access(path) !== "hidden"
          if (isSaved && rules.ignores(path, isFolder)) {
            isSaved = follows && wasSaved
            // The next snapshot must judge it again.
            if (isSaved) folder.rules = undefined
          }
        }
        const node: SnapshotEntry = isSaved && wasSaved && !isFolder && isUnchanged(was, entry) ? was : entry
        children.push(node)
        if (!isSaved) continue
        files++
        if (isFolder) yield* walk(node, `${prefix}${entry.name}/`, rules, was)
        else bytes += onDiskBytes(entry.size)
        if (!isFolder && node !== was) unread.push([prefix + entry.name, node])
      }
      if (files > limits.maxFiles || bytes > limits.maxBytes / 2) {
        const limit = files > limits.maxFiles ? `${limits.maxFiles} files (maxFiles)` : "half of maxBytes"
        return yield* new CheckpointError({
          message: `The workspace holds more than ${limit} that git would not ignore.`
        })
      }
      yield* pace()
    }
  )

  const { ignoreFiles, head } = yield* tree.repository
  const rules = [{ prefix: "", text: "node_modules/" }, ...ignoreFiles].reduce(
    (outer, file) => outer.with(file),
    new IgnoreRules(hiding)
  )
  const root: SnapshotEntry = { name: "", kind: "folder", mode: 0, size: 0, stamp: 0, inode: 0 }
  yield* walk(root, "", rules, last)
  for (const [path, node] of unread) yield* Effect.zipRight(save(tree, objects, path, node), pace())
  return { snapshot: { root, head, takenAt } satisfies TreeSnapshot, files, read: unread.length }
})

/** Finds a node by name. Most are where they were in the last listing, and then no index is built. */
const lookUp = (
  nodes: ReadonlyArray<SnapshotEntry>
): ((name: string, likelyAt: number) => SnapshotEntry | undefined) => {
  let byName: Map<string, SnapshotEntry> | undefined
  return (name, likelyAt) =>
    nodes[likelyAt]?.name === name
      ? nodes[likelyAt]
      : (byName ??= new Map(nodes.map((node) => [node.name, node]))).get(name)
}

/** One path by itself, ignored or not. A folder comes without what it holds. */
export const lookAt = (
  tree: WorkspaceTree,
  objects: ObjectStore,
  { maxFileBytes }: CheckpointLimits,
  path: string,
  durable = false
): Effect.Effect<SnapshotEntry | undefined, WorkspaceError> =>
  Effect.tap(tree.entry(path), (node: SnapshotEntry | undefined) => {
    if (node === undefined || node.kind === "other" || path.split("/").some(isGit)) return Effect.void
    if (node.kind === "folder") return Effect.sync(() => void (node.id = ""))
    return node.size > maxFileBytes ? Effect.void : save(tree, objects, path, node, durable)
  })

export const stateOf = (node: SnapshotEntry | undefined): PathState | undefined =>
  node?.id === undefined || node.kind === "other" ? undefined : { kind: node.kind, mode: node.mode, id: node.id }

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

/** Whether it is older than the snapshot, which did not save it: as after `mv .env notes`. It is not the call's own. */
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

export const idsIn = (node: SnapshotEntry | undefined, ids = new Set<string>()): Set<string> => {
  if (node?.id) ids.add(node.id)
  for (const child of node?.children ?? []) idsIn(child, ids)
  return ids
}
