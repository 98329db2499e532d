/**
 * Tells which commands of a line write to git. It only decides whether to ask: the sandbox stops a write that is missed
 * here, such as one in a script or behind an alias, and the model is then told how to ask.
 */
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { FileInfo } from "../../../services/Workspace.js"
import { selfAndAncestors } from "../../shared/files/fileTree.js"
import { isInside } from "../../shared/files/realPath.js"

type Words = ReadonlyArray<string>

const names = (list: string): ReadonlySet<string> => new Set(list.split(" "))

const alwaysWrite = names(
  "add am checkout cherry-pick commit commit-tree fetch filter-branch gc maintenance merge mktag mktree mv pack-refs " +
    "prune pull read-tree rebase repack reset restore revert rm stage switch update-index update-ref write-tree"
)

const operands = (args: Words): Words => args.filter((word) => !word.startsWith("-"))
const has = (args: Words, option: RegExp): boolean => args.some((word) => option.test(word))
const actionIsNot =
  (reading: string, byDefault: string) =>
  (args: Words): boolean =>
    !names(reading).has(operands(args)[0] ?? byDefault)

const filtersList = /^--(list|contains|no-contains|merged|no-merged|points-at|sort|format|show-current|verify)(=|$)/

const sometimesWrite = new Map<string, (args: Words) => boolean>([
  ["apply", (args) => has(args, /^(--index|--cached|--3way|-3|-N|--intent-to-add)$/) && !args.includes("--check")],
  ["bisect", actionIsNot("log view visualize terms help", "help")],
  ["branch", (args) => operands(args).length > 0 && !has(args, filtersList) && !has(args, /^-[arv]*l[arv]*$/)],
  ["hash-object", (args) => args.includes("-w")],
  ["merge-tree", (args) => operands(args).length === 2],
  ["notes", actionIsNot("list show get-ref", "list")],
  ["reflog", (args) => names("expire delete drop").has(args[0] ?? "")],
  ["remote", (args) => names("update prune set-head").has(operands(args)[0] ?? "")],
  ["stash", (args) => !names("list show").has(args[0] ?? "")],
  ["submodule", actionIsNot("status summary foreach", "status")],
  ["symbolic-ref", (args) => operands(args).length > 1 || has(args, /^(-d|--delete)$/)],
  ["tag", (args) => operands(args).length > 0 && !has(args, filtersList) && !has(args, /^-(l|v|n\d*)+$/)],
  ["worktree", actionIsNot("list", "list")],
  // A push also updates the local copy of the remote's branch.
  ["push", (args) => !has(args, /^(-n|--dry-run)$/)]
])

const writes = (name: string, args: Words): boolean => {
  if (args[0] === "--help" || args[0] === "-h") return false
  return alwaysWrite.has(name) || (sometimesWrite.get(name)?.(args) ?? false)
}

const optionsWithValue = names("-C -c --git-dir --work-tree --namespace --config-env")

/** The folder after a change to `to`. If only the running shell can know it, assume that it did not change. */
const moved = (from: string, to: string | undefined): string =>
  to === undefined || /\0|^[-~]/.test(to) ? from : path.resolve(from, to)

const parseGit = (args: Words, cwd: string): { folder: string; name: string; rest: Words } => {
  let [index, folder] = [0, cwd]
  while (args[index]?.startsWith("-")) {
    if (args[index] === "-C") folder = moved(folder, args[index + 1])
    index += optionsWithValue.has(args[index] ?? "") ? 2 : 1
  }
  return { folder, name: args[index] ?? "", rest: args.slice(index + 1) }
}

export interface GitPlace {
  readonly workspace: string
  readonly cwd: string
  /** The profile's `writable`. */
  readonly writable: Words
  /** What the session's workspace has at a path. */
  readonly kindAt: (file: string) => Effect.Effect<FileInfo["kind"] | undefined>
}

interface Write {
  readonly name: string
  readonly folder: string
  /** An earlier command of the line makes a repository. */
  readonly followsInit: boolean
}

const writesIn = (commands: ReadonlyArray<Words>, cwd: string): Array<Write> => {
  const found: Array<Write> = []
  let here = cwd
  let followsInit = false
  let previous: Words = []
  for (const [program, ...args] of commands) {
    if (program === "cd" || program === "pushd") here = moved(here, operands(args)[0])
    if (program !== "git") continue
    const { folder, name, rest } = parseGit(args, here)
    // The parser gives `git -C x add` twice, the second time without its options. Count it once.
    const isRepeat = JSON.stringify(args) === JSON.stringify(previous)
    previous = args[0] === name ? [] : [name, ...rest]
    followsInit ||= name === "init" || name === "clone"
    if (!isRepeat && writes(name, rest)) found.push({ name, folder, followsInit })
  }
  return found
}

const nearestGit = (folder: string, kindAt: GitPlace["kindAt"]): Effect.Effect<string | undefined> =>
  Effect.gen(function* () {
    for (const above of selfAndAncestors(folder)) {
      const entry = path.join(above, ".git")
      if ((yield* kindAt(entry)) !== undefined) return entry
    }
    return undefined
  })

/**
 * The commands, such as `git commit`, that write to the workspace's read-only git folder. Writes to a separate
 * repository, in `/tmp` or nested in the workspace, are not blocked.
 */
export const blockedGitWrites = (
  commands: ReadonlyArray<Words>,
  { workspace, cwd, writable, kindAt }: GitPlace
): Effect.Effect<Words> =>
  Effect.gen(function* () {
    const all = writesIn(commands, cwd)
    const own = all.length === 0 ? undefined : yield* nearestGit(workspace, kindAt)
    const opened = writable.map((given) => path.resolve(workspace, given))
    if (own === undefined || opened.includes(own) || opened.includes(path.join(workspace, ".git"))) return []

    const found = new Set<string>()
    for (const { name, folder, followsInit } of all) {
      if (followsInit && (yield* kindAt(folder)) === undefined) continue
      const entry = yield* nearestGit(folder, kindAt)
      const isLinked = entry !== undefined && isInside(path.dirname(own), entry) && (yield* kindAt(entry)) === "file"
      if (entry === own || isLinked) found.add(`git ${name}`)
    }
    return [...found]
  })
