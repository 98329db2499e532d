import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { Shell, type ShellService } from "../../../services/Shell.js"
import {
  type FileInfo,
  Workspace,
  WorkspaceError,
  type WorkspacePath,
  type WorkspaceService
} from "../../../services/Workspace.js"
import * as Disk from "./disk.js"
import { diskTree } from "./diskTree.js"
import { resolveLinks } from "./realPath.js"

/** What a workspace does with files, once the sandbox has allowed it. */
export type Storage = Pick<WorkspaceService, "stat" | "read" | "write" | "remove" | "list">

export const onThisDisk: Storage = {
  stat: ({ hostPath }) => Disk.stat(hostPath),
  read: ({ hostPath }) => Disk.read(hostPath),
  write: ({ hostPath }, content, options) => Disk.write(hostPath, content, options),
  remove: ({ hostPath }) => Disk.remove(hostPath),
  list: ({ hostPath }) => Disk.list(hostPath)
}

const refusal = ({ path, access }: WorkspacePath): WorkspaceError =>
  new WorkspaceError({
    code: "SANDBOX_DENIED",
    message: `The sandbox ${access === "hidden" ? "hides" : "allows no change to"} ${path}.`
  })

const treeOver = ({ accessTo }: ShellService): WorkspaceService["tree"] =>
  accessTo &&
  ((confinement) => Effect.map(accessTo(confinement), (to) => diskTree(resolveLinks(confinement.workspace), to)))

/**
 * A workspace in which `shell` runs processes and decides the access to each path. `storage` gets only allowed calls.
 */
export const overShell = (shell: ShellService, storage: Storage = onThisDisk): WorkspaceService => ({
  spawn: (request) => shell.spawn(request),
  describe: shell.describe?.bind(shell),
  tree: storage === onThisDisk ? treeOver(shell) : undefined,
  locate: (path, confinement) => Effect.map(shell.locate(path, confinement), (found) => ({ ...found, confinement })),
  stat: (path) => (path.access === "hidden" ? refusal(path) : storage.stat(path)),
  list: (path) => (path.access === "hidden" ? refusal(path) : storage.list(path)),
  read: (path) => (path.access === "hidden" ? Stream.fail(refusal(path)) : storage.read(path)),
  write: (path, content, options) => (path.access === "write" ? storage.write(path, content, options) : refusal(path)),
  remove: (path) => (path.access === "write" ? storage.remove(path) : refusal(path))
})

/** The host's `Workspace`. A host from `Host.core` may have only a `Shell`, and then gets the default over that. */
export const currentWorkspace: Effect.Effect<WorkspaceService, never, Shell> = Effect.flatMap(
  Effect.serviceOption(Workspace),
  Option.match({ onSome: Effect.succeed, onNone: () => Effect.map(Shell, (shell) => overShell(shell)) })
)

/** Undefined for whatever cannot be reached. */
export const kindAt = (path: WorkspacePath): Effect.Effect<FileInfo["kind"] | undefined, never, Shell> =>
  Effect.flatMap(currentWorkspace, (workspace) =>
    Effect.match(workspace.stat(path), { onFailure: () => undefined, onSuccess: (info) => info?.kind })
  )
