/** Finds a repository's folders from its files alone, so that nothing planted in them can run. */
import * as fs from "node:fs"
import * as path from "node:path"
import { isInside, resolveLinks, statOf, under } from "../../shared/files/realPath.js"

/** Real paths. */
export interface Repository {
  readonly top: string
  readonly gitDir: string
  /** Differs from `gitDir` in a linked worktree. */
  readonly commonDir: string
}

/** Empty for whatever is not a small regular file, such as a pipe that would never end. */
export const smallText = (file: string): string => {
  const stats = statOf(file)
  try {
    return stats?.isFile() && stats.size < 1_000_000 ? fs.readFileSync(file, "utf8") : ""
  } catch {
    return ""
  }
}

export const entriesOf = (folder: string): ReadonlyArray<fs.Dirent> => {
  try {
    return fs.readdirSync(folder, { withFileTypes: true })
  } catch {
    return []
  }
}

/** Where a file of git's points. `from` is where a relative path starts. */
export const pointedAt = (from: string, text: string | undefined): string | undefined =>
  text?.trim() ? resolveLinks(under(from, text.trim())) : undefined

/** The folder that `top/.git` is, or points to. */
export const gitDirOf = (top: string): string | undefined => {
  const entry = path.join(top, ".git")
  return statOf(entry)?.isDirectory()
    ? resolveLinks(entry)
    : pointedAt(top, /^gitdir: (.*)/.exec(smallText(entry))?.[1])
}

/** The one place that a linked worktree's `commondir` rightly names. */
export const homeOfWorktree = (gitDir: string): string | undefined =>
  path.basename(path.dirname(gitDir)) === "worktrees" ? path.resolve(gitDir, "../..") : undefined

/**
 * The repository around a folder. A command can write a `.git` file that points anywhere, so a git folder that lies
 * elsewhere counts only if it points back, as that of a linked worktree or a submodule does.
 */
export const repositoryAround = (folder: string): Repository | undefined => {
  let top = folder
  while (statOf(path.join(top, ".git")) === undefined) {
    if (top === "/") return undefined
    top = path.dirname(top)
  }
  const gitDir = gitDirOf(top)
  if (gitDir === undefined || isInside(gitDir, top)) return undefined
  const named = (name: string): string | undefined => pointedAt(gitDir, smallText(path.join(gitDir, name)))
  const commonDir = named("commondir")
  if (commonDir !== undefined && commonDir === homeOfWorktree(gitDir)) {
    const isRepository = ["HEAD", "objects"].every((name) => statOf(path.join(commonDir, name)) !== undefined)
    return isRepository && named("gitdir") === path.join(top, ".git") ? { top, gitDir, commonDir } : undefined
  }
  const worktree = /^\s*worktree\s*=\s*"?([^"\n]*)/m.exec(smallText(path.join(gitDir, "config")))?.[1]
  const isOwn = gitDir === path.join(top, ".git") || pointedAt(gitDir, worktree) === top
  return isOwn ? { top, gitDir, commonDir: gitDir } : undefined
}

const marks = ["HEAD", "config", "commondir"]

/** A git folder, and those of its submodules and linked worktrees. No link is followed. */
export const gitFoldersIn = (gitDir: string): ReadonlyArray<string> => {
  const foldersOf = (folder: string): Array<string> =>
    entriesOf(folder).flatMap((entry) => (entry.isDirectory() ? [path.join(folder, entry.name)] : []))
  // A submodule's name may hold slashes.
  const below = (container: string): ReadonlyArray<string> =>
    foldersOf(container).flatMap((folder) =>
      marks.some((mark) => statOf(path.join(folder, mark))?.isFile()) ? gitFoldersIn(folder) : below(folder)
    )
  return [
    gitDir,
    ...foldersOf(gitDir)
      .filter((folder) => /\/(modules|worktrees)$/.test(folder))
      .flatMap(below)
  ]
}
