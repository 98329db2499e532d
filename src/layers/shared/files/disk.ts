/**
 * The file tools run in the host, so a background command could swap a folder for a link between the sandbox's check
 * and the access. On Linux each open file is therefore asked where it really is, and writes go through the open folder.
 */
import { type BigIntStats, constants, existsSync } from "node:fs"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import { type FileInfo, type FolderEntry, WorkspaceError, type WriteOptions } from "../../../services/Workspace.js"
import { describeError } from "../text/describeError.js"

const codeOf = (error: unknown): unknown => (Predicate.hasProperty(error, "code") ? error.code : undefined)

const codes: ReadonlyMap<unknown, WorkspaceError["code"]> = new Map([
  ["ENOENT", "NOT_FOUND"],
  ["ENOTDIR", "NOT_A_FOLDER"],
  ["EISDIR", "NOT_A_FILE"],
  ["EACCES", "PERMISSION_DENIED"],
  ["EPERM", "PERMISSION_DENIED"]
])

export const asWorkspaceError = (cause: unknown): WorkspaceError =>
  cause instanceof WorkspaceError
    ? cause
    : new WorkspaceError({ code: codes.get(codeOf(cause)) ?? "IO_ERROR", message: describeError(cause), cause })

export const onDisk = <A>(action: () => Promise<A>): Effect.Effect<A, WorkspaceError> =>
  Effect.tryPromise({ try: action, catch: asWorkspaceError })

/** `path` reaches what was opened, whatever has been renamed since. */
export interface OpenedFile {
  readonly handle: fs.FileHandle
  readonly path: string
}

const openExactly = async (file: string, flags: number): Promise<OpenedFile> => {
  const handle = await fs.open(file, flags | constants.O_NONBLOCK | constants.O_NOFOLLOW)
  const link = `/proc/self/fd/${handle.fd}`
  const pinned = process.platform === "linux" && existsSync(link)
  const real = await (pinned ? fs.readlink(link) : fs.realpath(file)).catch(() => "")
  // Without Linux's `/proc`, the real path may differ in case or Unicode form, so compare loosely.
  if (pinned ? real === file : real.normalize().toLowerCase() === file.normalize().toLowerCase()) {
    return { handle, path: pinned ? link : file }
  }
  await handle.close()
  throw new WorkspaceError({ code: "PATH_CHANGED", message: `${file} moved while it was being opened. Try again.` })
}

const statsOf = (file: string): Promise<BigIntStats | undefined> =>
  fs.stat(file, { bigint: true }).catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error
    return undefined
  })

const versionOf = ({ ino, size, mtimeNs }: BigIntStats): string => `${ino}-${size}-${mtimeNs}`

const kindOf = (entry: Pick<BigIntStats, "isFile" | "isDirectory">): FileInfo["kind"] =>
  entry.isFile() ? "file" : entry.isDirectory() ? "folder" : "other"

export const stat = (file: string): Effect.Effect<FileInfo | undefined, WorkspaceError> =>
  Effect.map(
    onDisk(() => statsOf(file)),
    (stats) => stats && { kind: kindOf(stats), size: Number(stats.size), version: versionOf(stats) }
  )

const notAFile = (file: string): WorkspaceError =>
  new WorkspaceError({ code: "NOT_A_FILE", message: `${file} is not a regular file.` })

const chunkBytes = 256 * 1024

/** Regular files only: a pipe or a device could keep a reader for ever. */
export const read = (file: string): Stream.Stream<Uint8Array, WorkspaceError> =>
  Stream.unwrapScoped(
    Effect.gen(function* () {
      const { handle } = yield* Effect.acquireRelease(
        onDisk(() => openExactly(file, constants.O_RDONLY)),
        (opened) => Effect.promise(() => opened.handle.close())
      )
      if (!(yield* onDisk(() => handle.stat())).isFile()) return yield* notAFile(file)
      return Stream.unfoldEffect(0, (position) =>
        Effect.map(
          onDisk(() => handle.read(Buffer.allocUnsafe(chunkBytes), 0, chunkBytes, position)),
          ({ buffer, bytesRead }) =>
            bytesRead === 0
              ? Option.none()
              : Option.some([buffer.subarray(0, bytesRead), position + bytesRead] as const)
        )
      )
    })
  )

export const openFolder = (folder: string): Promise<OpenedFile> =>
  openExactly(folder, constants.O_RDONLY | constants.O_DIRECTORY)

export const within = async <A>(opening: Promise<OpenedFile>, use: (reached: string) => Promise<A>): Promise<A> => {
  const opened = await opening
  return use(opened.path).finally(() => opened.handle.close())
}

export const openOrMakeFolder = (folder: string): Promise<OpenedFile> =>
  openFolder(folder).catch(async (error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error
    await within(openOrMakeFolder(path.dirname(folder)), (parent) =>
      fs.mkdir(path.join(parent, path.basename(folder))).catch((cause: unknown) => {
        if (codeOf(cause) !== "EEXIST") throw cause
      })
    )
    return openFolder(folder)
  })

const fill = async (file: string, content: Uint8Array, old: BigIntStats | undefined): Promise<void> => {
  const handle = await fs.open(file, "wx", old === undefined ? 0o666 : 0o600)
  try {
    await handle.writeFile(content)
    if (old !== undefined) {
      // Only root can keep another user as the owner. Anyone else becomes the owner, as with editors that save by
      // rename.
      await handle.chown(Number(old.uid), Number(old.gid)).catch(() => {})
      await handle.chmod(Number(old.mode) & 0o7777)
    }
    await handle.sync()
  } finally {
    await handle.close()
  }
}

/** Writes by renaming, so a crash leaves the old content or the new. Other hard links to the file keep the old. */
export const write = (
  file: string,
  content: Uint8Array,
  { ifVersion }: WriteOptions = {}
): Effect.Effect<void, WorkspaceError> =>
  onDisk(() =>
    within(openOrMakeFolder(path.dirname(file)), async (folder) => {
      const target = path.join(folder, path.basename(file))
      const draft = path.join(folder, `.bridle-${crypto.randomUUID()}.tmp`)
      const old = await statsOf(target)
      if (old?.isFile() === false) throw notAFile(file)
      // Check first, since a rename would silently replace a read-only file.
      if (old !== undefined) await fs.access(target, constants.W_OK)
      try {
        await fill(draft, content, old)
        const now = await statsOf(target)
        if (ifVersion !== undefined && ifVersion !== (now === undefined ? null : versionOf(now))) {
          throw new WorkspaceError({ code: "FILE_CHANGED", message: `${file} changed while it was being written.` })
        }
        await fs.rename(draft, target)
      } catch (error) {
        await fs.rm(draft, { force: true })
        throw error
      }
    })
  ).pipe(Effect.uninterruptible)

export const remove = (file: string): Effect.Effect<void, WorkspaceError> =>
  onDisk(() => within(openFolder(path.dirname(file)), (folder) => fs.unlink(path.join(folder, path.basename(file)))))

export const list = (folder: string): Effect.Effect<ReadonlyArray<FolderEntry>, WorkspaceError> =>
  Effect.map(
    onDisk(() => within(openFolder(folder), (reached) => fs.readdir(reached, { withFileTypes: true }))),
    (entries) =>
      entries
        .map((entry): FolderEntry => ({ name: entry.name, kind: entry.isSymbolicLink() ? "link" : kindOf(entry) }))
        .sort((a, b) => (a.name < b.name ? -1 : 1))
  )
