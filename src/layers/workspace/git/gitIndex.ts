import { createHash } from "node:crypto"
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { statOf } from "../../shared/files/realPath.js"
import { type AskGit, fields } from "./askGit.js"
import { gitDirOf } from "./repository.js"

export interface IndexEntry {
  readonly mode: string
  readonly hash: string
}

/** By absolute path. */
export type GitIndex = ReadonlyMap<string, IndexEntry>

export const isNestedRepository = ({ mode }: IndexEntry): boolean => mode === "160000"

/** Reads the index of the repository at `top`. It gives the same object for as long as the index is unchanged. */
export const indexReader = (git: AskGit): ((top: string) => Effect.Effect<GitIndex>) => {
  const known = new Map<string, { readonly version: string; readonly index: GitIndex }>()
  return (top) =>
    Effect.suspend(() => {
      const gitDir = gitDirOf(top)
      const stats = gitDir === undefined ? undefined : statOf(path.join(gitDir, "index"))
      if (!stats?.isFile()) return Effect.succeed(new Map())
      const version = `${stats.ino} ${stats.ctimeMs}`
      const last = known.get(top)
      if (last?.version === version) return Effect.succeed(last.index)
      return Effect.map(git(top, "ls-files", "--stage", "-z"), (output) => {
        const index = new Map<string, IndexEntry>()
        for (const line of fields(output)) {
          const [mode = "", hash = ""] = line.split(" ", 2)
          index.set(`${top}/${line.slice(line.indexOf("\t") + 1)}`, { mode, hash })
        }
        known.set(top, { version, index })
        return index
      })
    })
}

const largestCompared = 16 * 1024 * 1024

const holds = (file: string, entry: IndexEntry | undefined): boolean => {
  const stats = statOf(file)
  if (entry === undefined || stats === undefined) return entry === undefined && stats === undefined
  if (!stats.isFile() || stats.size > largestCompared) return false
  try {
    const bytes = fs.readFileSync(file)
    const hash = createHash(entry.hash.length === 40 ? "sha1" : "sha256")
    return hash.update(`blob ${bytes.length}\0`).update(bytes).digest("hex") === entry.hash
  } catch {
    return false
  }
}

/** Files that git updated in its index but could not rewrite, so they keep their old content. Git may still exit 0. */
export const leftBehind = (
  before: GitIndex,
  after: GitIndex,
  isWritable: (file: string) => boolean
): ReadonlyArray<string> =>
  before === after
    ? []
    : [...new Set([...before.keys(), ...after.keys()])].filter(
        (file) => before.get(file)?.hash !== after.get(file)?.hash && !isWritable(file) && holds(file, before.get(file))
      )
