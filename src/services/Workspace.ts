import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { Confinement, Location, ShellService } from "./Shell.js"
import type { WorkspaceError } from "./WorkspaceError.js"
import type { WorkspaceTree } from "./WorkspaceTree.js"

export { WorkspaceError } from "./WorkspaceError.js"

/** A path as `locate` resolved it, with the sandbox that it was judged under. It need not exist. */
export interface WorkspacePath extends Location {
  readonly confinement: Confinement
}

export interface FileInfo {
  readonly kind: "file" | "folder" | "other"
  readonly size: number
  /** Differs after every change to the file. */
  readonly version: string
}

export interface FolderEntry {
  readonly name: string
  readonly kind: "file" | "folder" | "link" | "other"
}

export interface WriteOptions {
  /** Fails with `FILE_CHANGED` unless the file still has this version or, for null, still does not exist. */
  readonly ifVersion?: string | null | undefined
}

/**
 * Two parts of a `Confinement` are on the host: `tempDir`, where long output is saved, and `readable`, such as a skill's
 * folder. A workspace that lies elsewhere should show both under the same paths.
 */
export interface WorkspaceService {
  readonly spawn: ShellService["spawn"]
  readonly describe?: ShellService["describe"]
  /** Follows every link, and says what the sandbox allows there. A relative path starts at the workspace. */
  readonly locate: (path: string, confinement: Confinement) => Effect.Effect<WorkspacePath>
  /** Undefined if nothing is there. */
  readonly stat: (path: WorkspacePath) => Effect.Effect<FileInfo | undefined, WorkspaceError>
  /** Regular files only. */
  readonly read: (path: WorkspacePath) => Stream.Stream<Uint8Array, WorkspaceError>
  /** Makes missing folders, keeps the file's mode, and leaves either the old content or the new. */
  readonly write: (
    path: WorkspacePath,
    content: Uint8Array,
    options?: WriteOptions
  ) => Effect.Effect<void, WorkspaceError>
  /** Removes a file, but no folder. */
  readonly remove: (path: WorkspacePath) => Effect.Effect<void, WorkspaceError>
  /** Sorted by name. */
  readonly list: (path: WorkspacePath) => Effect.Effect<ReadonlyArray<FolderEntry>, WorkspaceError>
  /** The files exactly as they are. Without it there are no checkpoints. */
  readonly tree?: ((confinement: Confinement) => Effect.Effect<WorkspaceTree>) | undefined
  /** The ripgrep that `glob` and `grep` spawn, such as `rg`. Default: the host's copy, named in `readable`. */
  readonly ripgrep?: string | undefined
}

/** Where every tool finds files and runs processes. The default is this machine's disk, with `Shell` for the rest. */
export class Workspace extends Context.Tag("bridle/host/Workspace")<Workspace, WorkspaceService>() {}
