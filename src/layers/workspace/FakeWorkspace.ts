import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type { Settings } from "../../services/Settings.js"
import { Shell } from "../../services/Shell.js"
import {
  type FileInfo,
  type FolderEntry,
  Workspace,
  WorkspaceError,
  type WorkspacePath
} from "../../services/Workspace.js"
import { nameOf } from "../shared/files/access.js"
import { isInside } from "../shared/files/realPath.js"
import { onThisDisk, overShell, type Storage } from "../shared/files/workspace.js"
import * as FakeShell from "./FakeShell.js"

export interface Options {
  /** By path: relative to the workspace for a file inside it, else absolute. */
  readonly files?: Readonly<Record<string, string | Uint8Array>> | undefined
  /** Answers each process, as for `FakeShell.make`. */
  readonly reply?: Parameters<typeof FakeShell.make>[0]
}

export interface FakeWorkspace {
  readonly layer: Layer.Layer<Workspace, never, Settings>
  /** The files as they are now. A test may change them, as a person would. */
  readonly files: Map<string, string | Uint8Array>
  /** A file's content, if there is such a file. */
  readonly text: (path: string) => string | undefined
  readonly spawned: ReadonlyArray<FakeShell.Spawned>
}

const inMemory = (files: FakeWorkspace["files"]): Storage => {
  const keyOf = ({ path, confinement }: WorkspacePath): string => nameOf(path, confinement.workspace)
  const fail = (code: WorkspaceError["code"], { path }: WorkspacePath): WorkspaceError =>
    new WorkspaceError({ code, message: `${path}: ${code}` })

  const entriesIn = (folder: WorkspacePath): Array<FolderEntry> => {
    const prefix = keyOf(folder) === "." ? "" : `${keyOf(folder)}/`
    const kinds = new Map<string, FolderEntry["kind"]>()
    for (const key of files.keys()) {
      const [name = "", ...below] = key.startsWith(prefix) ? key.slice(prefix.length).split("/") : []
      if (name !== "") kinds.set(name, below.length === 0 ? "file" : "folder")
    }
    return [...kinds].map(([name, kind]) => ({ name, kind })).sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  const infoOf = (path: WorkspacePath): FileInfo | undefined => {
    const content = files.get(keyOf(path))
    if (content === undefined) {
      return keyOf(path) === "." || entriesIn(path).length > 0 ? { kind: "folder", size: 0, version: "" } : undefined
    }
    const version = createHash("sha256").update(content).digest("hex")
    return { kind: "file", size: Buffer.byteLength(content), version }
  }
  const noFile = (path: WorkspacePath): WorkspaceError => fail(infoOf(path) ? "NOT_A_FILE" : "NOT_FOUND", path)

  return {
    stat: (path) => Effect.sync(() => infoOf(path)),
    read: (path) =>
      Stream.suspend(() => {
        const content = files.get(keyOf(path))
        return content === undefined ? Stream.fail(noFile(path)) : Stream.make(Buffer.from(content))
      }),
    write: (path, content, { ifVersion } = {}) =>
      Effect.suspend(() => {
        const old = infoOf(path)
        if (old?.kind === "folder") return fail("NOT_A_FILE", path)
        if ([...files.keys()].some((key) => keyOf(path).startsWith(`${key}/`))) return fail("NOT_A_FOLDER", path)
        if (ifVersion !== undefined && ifVersion !== (old?.version ?? null)) return fail("FILE_CHANGED", path)
        files.set(keyOf(path), content)
        return Effect.void
      }),
    remove: (path) => Effect.suspend(() => (files.delete(keyOf(path)) ? Effect.void : noFile(path))),
    list: (path) =>
      Effect.suspend(() => {
        const kind = infoOf(path)?.kind
        return kind === "folder" ? Effect.succeed(entriesIn(path)) : fail(kind ? "NOT_A_FOLDER" : "NOT_FOUND", path)
      })
  }
}

/**
 * Keeps files in memory and runs nothing, under the real limits. The host's own files, such as saved output, are real.
 */
export const make = (options: Options = {}): FakeWorkspace => {
  const files = new Map(Object.entries(options.files ?? {}))
  const shell = FakeShell.make(options.reply)
  const memory = inMemory(files)
  const holderOf = ({ path, confinement: { workspace, tempDir, readable } }: WorkspacePath): Storage =>
    !isInside(workspace, path) && [tempDir, ...readable].some((lent) => isInside(lent, path)) ? onThisDisk : memory
  const storage: Storage = {
    stat: (path) => holderOf(path).stat(path),
    read: (path) => holderOf(path).read(path),
    write: (path, content, how) => holderOf(path).write(path, content, how),
    remove: (path) => holderOf(path).remove(path),
    list: (path) => holderOf(path).list(path)
  }
  const workspace = Effect.map(Shell, (spawner) => ({ ...overShell(spawner, storage), ripgrep: "rg" }))
  return {
    layer: Layer.provide(Layer.effect(Workspace, workspace), shell.layer),
    files,
    text: (path) => {
      const content = files.get(path)
      return content === undefined ? undefined : Buffer.from(content).toString()
    },
    spawned: shell.spawned
  }
}
