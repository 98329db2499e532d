/** A snapshot is a tree in memory. What has not changed since the last one is not read again. */
import * as Effect from "effect/Effect"
import type { WorkspaceError } from "../../../services/Workspace.js"
import type { TreeEntry, WorkspaceTree } from "../../../services/WorkspaceTree.js"
import { CheckpointError, type PathState } from "./changes.js"
import { IgnoreRules } from "./IgnoreRules.js"
import type { CheckpointLimits } from "./limits.js"
import { type ObjectStore, onDiskBytes } from "./ObjectStore.js"

export interface SnapshotEntry extends TreeEntry {
  /** The id of its saved content. Absent if the snapshot left it out. */
  id?: string | undefined
  /** For a folder that was not left out. */
  children?: ReadonlyArray<SnapshotEntry> | undefined
  /** The key of the ignore rules that its children were judged by. */
  rules?: string | undefined
  /** For a folder that holds saved files and nothing else, what they take on disk. */
  plainBytes?: number | undefined
}

export interface TreeSnapshot {
  readonly root: SnapshotEntry
  readonly head: string
  readonly takenAt: number
}

export interface VisibleTree {
  readonly tree: WorkspaceTree
  /** A key for the paths that the sandbox hides. It changes when they do. */
  readonly hiding: string
}

export const isGit = (name: string): boolean => name.toLowerCase() === ".git"

const isUnchanged = (a: TreeEntry, b: TreeEntry): boolean =>
  a.stamp === b.stamp && a.inode === b.inode && a.size === b.size && a.mode === b.mode

/** Every field is there, in one order: comparing many entries is much quicker if they all have the same shape. */
const unsaved = ({ name, kind, mode, size, stamp, inode, madeBy, locator }: TreeEntry): SnapshotEntry => ({
  name,
  kind,
  mode,
  size,
  stamp,
  inode,
  madeBy,
  locator,
  id: undefined,
  children: undefined,
  rules: undefined,
  plainBytes: undefined
})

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

/** What cannot be read is left out. Any other fault, such as a full disk, fails the snapshot. */
const isUnreadable = ({ code }: WorkspaceError): boolean => code !== "IO_ERROR"

const unlessUnreadable = <A>(read: Effect.Effect<A, WorkspaceError>): Effect.Effect<A | undefined, WorkspaceError> =>
  Effect.catchIf(read, isUnreadable, () => Effect.succeed(undefined))

const save = (tree: WorkspaceTree, objects: ObjectStore, path: string, node: SnapshotEntry, durable = false) =>
  Effect.map(unlessUnreadable(tree.read(path)), (bytes) => void (node.id = bytes && objects.put(bytes, durable)))

export interface SnapshotBasis {
  readonly last: SnapshotEntry | undefined
  /** What `last` saved stays saved, although the rules may have come to ignore it. */
  readonly follows: boolean
  /** Reads each folder's names again, even if its stamp says that they are the same. */
  readonly relists: boolean
}

interface Subfolder {
  /** Its place among its parent's children. */
  readonly at: number
  readonly folder: SnapshotEntry
  readonly old: SnapshotEntry | undefined
}

/** One pass over the workspace, which decides what is to be saved and reads none of it. */
class Walk {
  files = 0
  /** New and changed files, by path. */
  readonly unread: Array<readonly [string, SnapshotEntry]> = []
  readonly pace = pacer()
  #bytes = 0

  constructor(
    private readonly tree: WorkspaceTree,
    private readonly limits: CheckpointLimits,
    private readonly basis: SnapshotBasis
  ) {}

  /** Gives the folder with what it holds. That is `old` itself if it holds only saved files, and none has changed. */
  visit(
    folder: SnapshotEntry,
    prefix: string,
    outer: IgnoreRules,
    old: SnapshotEntry | undefined
  ): Effect.Effect<SnapshotEntry, WorkspaceError | CheckpointError> {
    const isAtRest = prefix !== "" && old !== undefined && isUnchanged(old, folder)
    const listing = this.tree.list(prefix.slice(0, -1), isAtRest ? old.children : undefined, this.basis.relists)
    return Effect.matchEffect(listing, {
      onFailure: (error) => (prefix !== "" && isUnreadable(error) ? Effect.succeed(folder) : error),
      onSuccess: (entries) => {
        if (entries !== old?.children || old.plainBytes === undefined || old.rules !== outer.key) {
          return this.#fill(folder, entries, prefix, outer, old)
        }
        this.files += entries.length
        this.#bytes += old.plainBytes
        return Effect.succeed(old)
      }
    })
  }

  #fill(
    folder: SnapshotEntry,
    entries: ReadonlyArray<TreeEntry>,
    prefix: string,
    outer: IgnoreRules,
    old: SnapshotEntry | undefined
  ): Effect.Effect<SnapshotEntry, WorkspaceError | CheckpointError> {
    return Effect.gen(this, function* () {
      const hasRules = entries.some(({ name, kind }) => name === ".gitignore" && kind === "file")
      const text = hasRules ? yield* unlessUnreadable(this.tree.read(`${prefix}.gitignore`)) : undefined
      const rules = text ? outer.with({ prefix: "", text: new TextDecoder().decode(text) }, prefix) : outer
      const { children, subfolders } = this.#sort(folder, entries, prefix, rules, old)
      for (const { at, folder: inner, old: was } of subfolders) {
        children[at] = yield* this.visit(inner, `${prefix}${inner.name}/`, rules, was)
        yield* this.pace()
      }
      const { maxFiles, maxBytes } = this.limits
      if (this.files <= maxFiles && this.#bytes <= maxBytes / 2) return folder
      const limit = this.files > maxFiles ? `${maxFiles} files (maxFiles)` : "half of maxBytes"
      return yield* new CheckpointError({
        message: `The workspace holds more than ${limit} that git would not ignore.`
      })
    })
  }

  /** Gives `folder` its children, each left out, kept as it was, or marked to be read or visited. */
  #sort(
    folder: SnapshotEntry,
    entries: ReadonlyArray<TreeEntry>,
    prefix: string,
    rules: IgnoreRules,
    old: SnapshotEntry | undefined
  ): { readonly children: Array<SnapshotEntry>; readonly subfolders: ReadonlyArray<Subfolder> } {
    const children: Array<SnapshotEntry> = (folder.children = [])
    const subfolders: Array<Subfolder> = []
    let bytes = 0
    folder.id = ""
    folder.rules = rules.key
    const known = lookUp(old?.children ?? [])
    for (const entry of entries) {
      const at = children.length
      const was = known(entry.name, at)
      const wasSaved = was?.id !== undefined && was.kind === entry.kind
      const isFolder = entry.kind === "folder"
      let isSaved = entry.kind !== "other" && (isFolder || entry.size <= this.limits.maxFileBytes)
      if (isSaved && !(wasSaved && old?.rules === rules.key)) {
        const path = prefix + entry.name
        isSaved = !isGit(entry.name) && this.tree.access(path) !== "hidden"
        if (isSaved && rules.ignores(path, isFolder)) {
          isSaved = this.basis.follows && wasSaved
          // This entry is saved although it is ignored, so the next snapshot must apply the rules again.
          if (isSaved) folder.rules = undefined
        }
      }
      // An earlier snapshot's entry is never changed, since a call may still be compared with it.
      const node = isSaved && wasSaved && !isFolder && isUnchanged(was, entry) ? was : unsaved(entry)
      children.push(node)
      if (!isSaved) continue
      this.files++
      if (isFolder) subfolders.push({ at, folder: node, old: was })
      else bytes += onDiskBytes(entry.size)
      if (!isFolder && node !== was) this.unread.push([prefix + entry.name, node])
    }
    this.#bytes += bytes
    if (children.every(isSavedFile)) folder.plainBytes = bytes
    return { children, subfolders }
  }
}

export const takeSnapshot = Effect.fnUntraced(function* (
  { tree, hiding }: VisibleTree,
  objects: ObjectStore,
  limits: CheckpointLimits,
  basis: SnapshotBasis
) {
  const [walk, takenAt] = [new Walk(tree, limits, basis), Date.now()]
  const { ignoreFiles, head } = yield* tree.repository
  const rules = [{ prefix: "", text: "node_modules/" }, ...ignoreFiles].reduce(
    (outer, file) => outer.with(file),
    new IgnoreRules(hiding)
  )
  const empty = unsaved({ name: "", kind: "folder", mode: 0, size: 0, stamp: 0, inode: 0 })
  const root = yield* walk.visit(empty, "", rules, basis.last)
  for (const [path, node] of walk.unread) yield* Effect.zipRight(save(tree, objects, path, node), walk.pace())
  return { snapshot: { root, head, takenAt } satisfies TreeSnapshot, files: walk.files, read: walk.unread.length }
})

/** Finds a node by name. Most are where they were in the last listing, and then no index is built. */
export const lookUp = (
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

export const idsIn = (node: SnapshotEntry | undefined, ids = new Set<string>()): Set<string> => {
  if (node?.id) ids.add(node.id)
  for (const child of node?.children ?? []) idsIn(child, ids)
  return ids
}
