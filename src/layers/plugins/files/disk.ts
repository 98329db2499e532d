/**
 * The file tools run in the host, so a background command could swap a folder for a link between the sandbox's check
 * and the access. On Linux each open file is therefore asked where it really is, and writes go through the open folder.
 */
import { constants, existsSync, type Stats } from "node:fs"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { ToolError } from "../../../services/Tool.js"
import { describeError } from "../../shared/text/describeError.js"
import type { Place } from "../../shared/files/access.js"

const codeOf = (error: unknown): unknown => (Predicate.hasProperty(error, "code") ? error.code : undefined)

const failed = ({ name, path: seen, hostPath }: Place, error: unknown): ToolError => {
  if (error instanceof ToolError) return error
  switch (codeOf(error)) {
    case "ENOENT": {
      const hint =
        seen === hostPath ? "Check the path, or find the file with glob." : "This session has a /tmp of its own."
      return new ToolError({ code: "NOT_FOUND", message: `${name} does not exist. ${hint}` })
    }
    case "ENOTDIR":
      return new ToolError({ code: "NOT_A_FOLDER", message: `A part of ${name} is a file, not a folder.` })
    case "EACCES":
    case "EPERM":
      return new ToolError({ code: "PERMISSION_DENIED", message: `The permissions of ${name} do not allow this.` })
    default:
      return new ToolError({ code: "IO_ERROR", message: `${name}: ${describeError(error)}` })
  }
}

export const onDisk = <A>(place: Place, action: () => Promise<A>): Effect.Effect<A, ToolError> =>
  Effect.tryPromise({ try: action, catch: (error) => failed(place, error) })

/** `path` reaches what was opened, whatever has been renamed since. */
interface Opened {
  readonly handle: fs.FileHandle
  readonly path: string
}

const openExactly = async (file: string, flags: number): Promise<Opened> => {
  const handle = await fs.open(file, flags | constants.O_NONBLOCK | constants.O_NOFOLLOW)
  const link = `/proc/self/fd/${handle.fd}`
  const pinned = process.platform === "linux" && existsSync(link)
  const real = await (pinned ? fs.readlink(link) : fs.realpath(file)).catch(() => "")
  // Only Linux promises to spell a path as it was asked for.
  if (pinned ? real === file : real.normalize().toLowerCase() === file.normalize().toLowerCase()) {
    return { handle, path: pinned ? link : file }
  }
  await handle.close()
  throw new ToolError({ code: "PATH_CHANGED", message: `${file} moved while it was being opened. Try again.` })
}

export interface OpenFile {
  readonly handle: fs.FileHandle
  readonly stats: Stats
}

/** Regular files only: a pipe or a device could keep a reader for ever. */
export const openFile = (place: Place): Effect.Effect<OpenFile, ToolError, Scope.Scope> =>
  Effect.gen(function* () {
    const { handle } = yield* Effect.acquireRelease(
      onDisk(place, () => openExactly(place.hostPath, constants.O_RDONLY)),
      (opened) => Effect.promise(() => opened.handle.close())
    )
    const stats = yield* onDisk(place, () => handle.stat())
    if (stats.isFile()) return { handle, stats }
    const what = stats.isDirectory() ? "is a folder. List it with glob or ls" : "is not a regular file"
    return yield* new ToolError({ code: "NOT_A_FILE", message: `${place.name} ${what}.` })
  })

const within = async <A>(folder: string, use: (reached: string) => Promise<A>): Promise<A> => {
  const open = (): Promise<Opened> => openExactly(folder, constants.O_RDONLY | constants.O_DIRECTORY)
  const opened = await open().catch(async (error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error
    await within(path.dirname(folder), (parent) =>
      fs.mkdir(path.join(parent, path.basename(folder))).catch((cause: unknown) => {
        if (codeOf(cause) !== "EEXIST") throw cause
      })
    )
    return open()
  })
  return use(opened.path).finally(() => opened.handle.close())
}

const fill = async (file: string, content: string, old: Stats | undefined): Promise<void> => {
  const handle = await fs.open(file, "wx", old === undefined ? 0o666 : 0o600)
  try {
    await handle.writeFile(content)
    if (old !== undefined) {
      // Only root may give a file away. Anyone else becomes its owner, as with any editor that saves by renaming.
      await handle.chown(old.uid, old.gid).catch(() => {})
      await handle.chmod(old.mode & 0o7777)
    }
    await handle.sync()
  } finally {
    await handle.close()
  }
}

/** Makes missing folders, and leaves either the old content or the new. `old` is the file that is being replaced. */
export const writeAtomically = (
  place: Place,
  content: string,
  old: Stats | undefined
): Effect.Effect<void, ToolError> =>
  onDisk(place, () =>
    within(path.dirname(place.hostPath), async (folder) => {
      const target = path.join(folder, path.basename(place.hostPath))
      const draft = path.join(folder, `.bridle-${crypto.randomUUID()}.tmp`)
      // A rename would replace a read-only file without a word.
      if (old !== undefined) await fs.access(target, constants.W_OK)
      try {
        await fill(draft, content, old)
        await fs.rename(draft, target)
      } catch (error) {
        await fs.rm(draft, { force: true })
        throw error
      }
    })
  ).pipe(Effect.uninterruptible)
