import type * as Effect from "effect/Effect"
import type { Location } from "./Shell.js"
import type { WorkspaceError } from "./WorkspaceError.js"

/** What is at a path. A link is not followed. */
export interface TreeEntry {
  readonly name: string
  readonly kind: "file" | "folder" | "link" | "other"
  /** The permission bits. */
  readonly mode: number
  readonly size: number
  /** Changes when the entry does, taken with `inode` and `size`. NaN if the last change is too recent to rely on it. */
  readonly stamp: number
  readonly inode: number
  /** A time at which the file already existed, under any name. Absent if the file system does not say. */
  readonly madeBy?: number | undefined
  /** Whatever helps the tree to find it again quickly. `list` may get it back in `known`, and it is never stored. */
  readonly locator?: string | undefined
}

export interface TreeContent {
  readonly kind: "file" | "folder" | "link"
  readonly mode: number
  /** A file's content, or a link's target. */
  readonly bytes: Uint8Array
}

export interface IgnoreFile {
  /** The workspace's path from the folder where these patterns start, such as `packages/app/`. */
  readonly prefix: string
  readonly text: string
}

/**
 * A workspace's files exactly as they are, with links and modes, for checkpoints. Paths are relative to the workspace,
 * whose own is empty. No operation follows a link, in any part of a path.
 */
export interface WorkspaceTree {
  /** The workspace's real path. */
  readonly root: string
  /** What the sandbox allows there. `read` and `put` keep to it. */
  readonly access: (path: string) => Location["access"]
  /**
   * `known` is what the folder held when it last had its present stamp. So only those names need be looked at, and an
   * entry that has not changed may be given back as it is. So may `known` itself, if none has.
   * With `relists` the names are read again all the same, since a folder's stamp may not follow them.
   */
  readonly list: (
    folder: string,
    known?: ReadonlyArray<TreeEntry>,
    relists?: boolean
  ) => Effect.Effect<ReadonlyArray<TreeEntry>, WorkspaceError>
  readonly entry: (path: string) => Effect.Effect<TreeEntry | undefined, WorkspaceError>
  /** A file's content, or a link's target. */
  readonly read: (path: string) => Effect.Effect<Uint8Array, WorkspaceError>
  /**
   * Puts this at the path, or with no content removes what is there. A folder that holds anything is never removed.
   * Fails with `FILE_CHANGED` unless the path still has `expected`.
   */
  readonly put: (
    path: string,
    content: TreeContent | undefined,
    expected: TreeEntry | undefined
  ) => Effect.Effect<void, WorkspaceError>
  /** Of the git repository around the workspace: the ignore files outside the tree, and a mark that moves with `HEAD`. */
  readonly repository: Effect.Effect<{ readonly ignoreFiles: ReadonlyArray<IgnoreFile>; readonly head: string }>
}
