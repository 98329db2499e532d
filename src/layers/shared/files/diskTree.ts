/** The `WorkspaceTree` of this machine's disk. Looking is synchronous, which takes a fraction of the CPU. */
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { Location } from "../../../services/Shell.js"
import { WorkspaceError } from "../../../services/Workspace.js"
import type { IgnoreFile, TreeContent, TreeEntry, WorkspaceTree } from "../../../services/WorkspaceTree.js"
import { asWorkspaceError, onDisk, openFolder, openOrMakeFolder, within } from "./disk.js"
import { selfAndAncestors } from "./fileTree.js"
import { isInside, statOf } from "./realPath.js"

const noThrow = { throwIfNoEntry: false } as const

/** File times move in ticks: of milliseconds, or on some file systems of up to two seconds. */
const endOfTick = (time: number): number => time + (time % 1000 === 0 ? 2100 : 25)

const stampOf = ({ ctimeMs, mtimeMs }: fs.Stats): number => ctimeMs + mtimeMs

const entryOf = (name: string, file: string, stats: fs.Stats, now: number): TreeEntry => ({
  name,
  locator: file,
  kind: stats.isFile() ? "file" : stats.isDirectory() ? "folder" : stats.isSymbolicLink() ? "link" : "other",
  mode: stats.mode & 0o7777,
  size: stats.size,
  stamp: now < endOfTick(stats.ctimeMs) ? NaN : stampOf(stats),
  inode: stats.ino,
  madeBy: stats.birthtimeMs > 0 ? endOfTick(stats.birthtimeMs) : undefined
})

const entryAt = (file: string): TreeEntry | undefined => {
  const now = Date.now()
  const stats = fs.lstatSync(file, noThrow)
  return stats && entryOf(path.basename(file), file, stats, now)
}

const isAsKnown = ({ stamp, inode, size, mode }: TreeEntry, stats: fs.Stats): boolean =>
  stamp === stampOf(stats) && inode === stats.ino && size === stats.size && mode === (stats.mode & 0o7777)

const lookAgain = (prefix: string, name: string, now: number, was?: TreeEntry): TreeEntry | undefined => {
  const file = was?.locator ?? prefix + name
  const stats = fs.lstatSync(file, noThrow)
  if (stats !== undefined) return was && isAsKnown(was, stats) ? was : entryOf(name, file, stats, now)
  // A name that is not valid UTF-8 cannot be looked up, so list it as `other`.
  return name.includes("\uFFFD") ? { name, kind: "other", mode: 0, size: 0, stamp: 0, inode: 0 } : undefined
}

const list = (
  folder: string,
  known: ReadonlyArray<TreeEntry> | undefined,
  relists: boolean
): ReadonlyArray<TreeEntry> => {
  const [now, prefix] = [Date.now(), `${folder}/`]
  if (known === undefined || relists) {
    const names = fs.readdirSync(folder)
    const areKnown = known?.length === names.length && known.every(({ name }, at) => name === names[at])
    if (!areKnown) return names.map((name) => lookAgain(prefix, name, now)).filter((entry) => entry !== undefined)
  }
  const found = known.map((was) => lookAgain(prefix, was.name, now, was))
  return known.every((was, at) => was === found[at]) ? known : found.filter((entry) => entry !== undefined)
}

/** Throws if the path leads through a link. On Linux, checking the open descriptor `opened` avoids a race. */
const requireUnmoved = (file: string, opened?: number): void => {
  const isPinned = opened !== undefined && process.platform === "linux"
  const real = isPinned ? fs.readlinkSync(`/proc/self/fd/${opened}`) : fs.realpathSync.native(file)
  if (isInside(real, file) && isInside(file, real)) return
  throw new WorkspaceError({ code: "PATH_CHANGED", message: `${file} leads through a link.` })
}

const readFile = (file: string): Buffer => {
  const opened = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK)
  try {
    requireUnmoved(file, opened)
    if (fs.fstatSync(opened).isFile()) return fs.readFileSync(opened)
    throw new WorkspaceError({ code: "NOT_A_FILE", message: `${file} is not a regular file.` })
  } finally {
    fs.closeSync(opened)
  }
}

const read = (file: string): Buffer => {
  if (!fs.lstatSync(file).isSymbolicLink()) return readFile(file)
  requireUnmoved(path.dirname(file))
  return fs.readlinkSync(file, "buffer")
}

const isStill = (now: TreeEntry | undefined, expected: TreeEntry | undefined): boolean =>
  now === undefined || expected === undefined
    ? now === expected
    : now.inode === expected.inode &&
      (now.kind === "folder" ||
        (now.size === expected.size && (Number.isNaN(expected.stamp) || now.stamp === expected.stamp)))

/**
 * `folder` is a path to the opened parent. A file or link is made under a temporary name and renamed, so it never
 * appears half written.
 */
const putIn = async (
  folder: string,
  name: string,
  content: TreeContent | undefined,
  expected: TreeEntry | undefined
): Promise<void> => {
  const [target, draft] = [path.join(folder, name), path.join(folder, `.bridle-${crypto.randomUUID()}.tmp`)]
  try {
    if (content?.kind === "link") await fs.promises.symlink(Buffer.from(content.bytes), draft)
    if (content?.kind === "file") {
      const handle = await fs.promises.open(draft, "wx", 0o600)
      await handle
        .writeFile(content.bytes)
        .then(() => handle.chmod(content.mode))
        .finally(() => handle.close())
    }
    if (!isStill(entryAt(target), expected)) {
      throw new WorkspaceError({ code: "FILE_CHANGED", message: "It changed while it was being restored." })
    }
    const [wasFolder, isFolder] = [expected?.kind === "folder", content?.kind === "folder"]
    if (wasFolder && !isFolder) fs.rmdirSync(target)
    if (!wasFolder && expected !== undefined && (isFolder || content === undefined)) fs.unlinkSync(target)
    if (isFolder && !wasFolder) fs.mkdirSync(target, 0o700)
    if (!isFolder && content !== undefined) fs.renameSync(draft, target)
  } finally {
    fs.rmSync(draft, { force: true })
  }
}

const put = async (file: string, content: TreeContent | undefined, expected: TreeEntry | undefined): Promise<void> => {
  const parent = (expected === undefined ? openOrMakeFolder : openFolder)(path.dirname(file))
  await within(parent, (folder) => putIn(folder, path.basename(file), content, expected))
  if (content?.kind !== "folder") return
  const { handle } = await openFolder(file)
  await handle.chmod(content.mode).finally(() => handle.close())
}

const textOf = (file: string): string => {
  try {
    return readFile(file).toString()
  } catch {
    return ""
  }
}

/** Only reads files: git is never run. */
const repositoryAround = (root: string): Effect.Effect.Success<WorkspaceTree["repository"]> => {
  const above = selfAndAncestors(root)
  const top = above.find((folder) => statOf(path.join(folder, ".git")) !== undefined)
  if (top === undefined) return { ignoreFiles: [], head: "" }
  const gitDir = path.resolve(top, /^gitdir: (.*)/.exec(textOf(path.join(top, ".git")))?.[1] ?? ".git")
  const commonDir = path.resolve(gitDir, textOf(path.join(gitDir, "commondir")).trim())
  const from = (folder: string, file: string): IgnoreFile => ({
    prefix: folder === root ? "" : `${path.relative(folder, root)}/`,
    text: textOf(file)
  })
  const outer = above.filter((folder) => folder !== root && isInside(top, folder)).sort((a, b) => a.length - b.length)
  return {
    ignoreFiles: [
      from(top, path.join(commonDir, "info/exclude")),
      ...outer.map((folder) => from(folder, path.join(folder, ".gitignore")))
    ],
    head: String(statOf(path.join(gitDir, "logs/HEAD"))?.size ?? "")
  }
}

/** `root` is a real path. `accessTo` judges an absolute one. */
export const diskTree = (root: string, accessTo: (file: string) => Location["access"]): WorkspaceTree => {
  const at = (name: string): string => (name === "" ? root : path.join(root, name))
  const access = (name: string): Location["access"] => (isInside(root, at(name)) ? accessTo(at(name)) : "hidden")
  const look = <A>(name: string, action: (file: string) => A): Effect.Effect<A, WorkspaceError> =>
    Effect.try({ try: () => action(at(name)), catch: asWorkspaceError })
  const refusal = (message: string): WorkspaceError => new WorkspaceError({ code: "SANDBOX_DENIED", message })
  return {
    root,
    access,
    list: (name, known, relists = false) =>
      Effect.try({ try: () => list(name === "" ? root : `${root}/${name}`, known, relists), catch: asWorkspaceError }),
    entry: (name) =>
      look(name, (file) => {
        // A path belongs to the tree only if every folder on the way is a real folder, and not a link or a file.
        const isReached = selfAndAncestors(path.dirname(file))
          .filter((folder) => isInside(root, folder))
          .sort((a, b) => a.length - b.length)
          .every((folder) => fs.lstatSync(folder, noThrow)?.isDirectory())
        return isReached ? entryAt(file) : undefined
      }),
    read: (name) => (access(name) === "hidden" ? refusal("The sandbox hides it.") : look(name, read)),
    put: (name, content, expected) =>
      access(name) === "write"
        ? Effect.uninterruptible(onDisk(() => put(at(name), content, expected)))
        : refusal("The sandbox allows no change to it."),
    repository: Effect.sync(() => repositoryAround(root))
  }
}
