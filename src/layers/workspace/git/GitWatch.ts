/**
 * Some of what git runs or follows cannot be mounted read-only, since it does not exist yet or git must write beside
 * it. So it is looked at before and after each command, and what is new and could run code is renamed.
 */
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { isInside, linkTarget, statOf } from "../../shared/files/realPath.js"
import { describeError } from "../../shared/text/describeError.js"
import type { Policy } from "../Policy.js"
import { zoneAt } from "../zones.js"
import type { AskGit } from "./askGit.js"
import { asConfigText, runsNothing, type Setting, settingsIn } from "./gitConfig.js"
import { type GitIndex, indexReader, isNestedRepository, leftBehind } from "./gitIndex.js"
import {
  entriesOf,
  gitDirOf,
  gitFoldersIn,
  homeOfWorktree,
  pointedAt,
  repositoryAround,
  smallText
} from "./repository.js"

/** The files of an unfinished rebase or cherry-pick, and the lines in them that `--continue` would run. */
const pendingCommands = [
  ["rebase-merge/git-rebase-todo", /^[ \t\r]*(exec|x)[ \t].*$/gm],
  ["rebase-merge/strategy", /^.*\/.*$/gm],
  ["sequencer/opts", /^.*strategy\s*=.*\/.*$/gim]
] as const

const absent = "absent"

const versionOf = (file: string): string => {
  try {
    const stats = fs.lstatSync(file, { bigint: true })
    return stats.isDirectory() ? `folder ${stats.ino}` : `${stats.ino} ${stats.ctimeNs}`
  } catch {
    return absent
  }
}

const asideName = (file: string): string => `${file}.set-aside-${crypto.randomUUID().slice(0, 8)}`

const notWalked = new Set(["objects", "lfs", "modules", "worktrees", "hooks"])

/** Finds links in a git folder. Git would write through one, such as a link in the place of `COMMIT_EDITMSG`. */
const linksIn = (folder: string, isTop = true): ReadonlyArray<string> =>
  entriesOf(folder).flatMap((entry) => {
    const file = path.join(folder, entry.name)
    if (entry.isSymbolicLink()) return entry.name.includes(".set-aside-") ? [] : [file]
    return entry.isDirectory() && !(isTop && notWalked.has(entry.name)) ? linksIn(file, false) : []
  })

export interface GitNews {
  /** One sentence for each thing that was set aside. */
  readonly setAside: ReadonlyArray<string>
  readonly leftBehind: ReadonlyArray<string>
}

export class GitWatch {
  readonly #versions = new Map<string, string>()
  readonly #readIndex: (top: string) => Effect.Effect<GitIndex>
  /** Protected paths that were missing at the start, so that nothing is mounted on them. */
  readonly #unguarded: ReadonlySet<string>
  #isArmed = false
  #setAside: Array<string> = []
  #index: GitIndex | undefined

  private constructor(
    private readonly policy: Policy,
    private readonly git: AskGit
  ) {
    this.#readIndex = indexReader(git)
    this.#unguarded = new Set(
      policy.zones.flatMap((zone) =>
        zone.access === "protected" && versionOf(zone.path) === absent ? [zone.path] : []
      )
    )
  }

  /** Takes what is there now as the person's own. */
  static start(policy: Policy, git: AskGit): Effect.Effect<GitWatch> {
    return Effect.suspend(() => {
      const watch = new GitWatch(policy, git)
      return Effect.as(watch.check(), watch)
    })
  }

  /** Deals with what has changed since the last look. */
  check(): Effect.Effect<GitNews> {
    return Effect.gen(this, function* () {
      const { roots, commands, isOpen } = this.policy.git
      for (const file of commands)
        if (this.#isNew(file) && !this.#isOpened(file)) this.#moveAside(file, "git would take commands from it")
      const tops = roots.flatMap((root) => repositoryAround(root)?.top ?? [])
      for (const folder of new Set([...roots, ...tops])) yield* this.#checkWorktree(folder, 0)

      const before = this.#index
      const after = (this.#index = isOpen && tops[0] !== undefined ? yield* this.#readIndex(tops[0]) : undefined)
      const isWritable = (file: string): boolean => zoneAt(this.policy.zones, file).access === "write"
      const news = {
        setAside: this.#setAside,
        leftBehind: before && after ? leftBehind(before, after, isWritable) : []
      }
      this.#setAside = []
      this.#isArmed = true
      return news
    })
  }

  /** Whether the profile's `writable` opens this file by name, which allows changes to it. */
  #isOpened(file: string): boolean {
    return this.policy.git.reopened.some((open) => isInside(open, file))
  }

  #isWritable(file: string): boolean {
    const zones = this.policy.zones.filter((zone) => !this.#unguarded.has(zone.path))
    return zoneAt(zones, file).access === "write"
  }

  /** Whether the command could have made or changed this file, and it differs from the last look. */
  #isNew(file: string): boolean {
    const [known, now] = [this.#versions.get(file), versionOf(file)]
    this.#versions.set(file, now)
    return this.#isArmed && now !== absent && now !== known && this.#isWritable(file)
  }

  #attempt(file: string, why: string, act: (aside: string) => string): void {
    try {
      this.#setAside.push(`${act(asideName(file))}, since ${why}.`)
    } catch (error) {
      this.#setAside.push(
        `Could NOT set aside ${file} (${describeError(error)}). Remove it before running git here, since ${why}.`
      )
    }
    this.#versions.set(file, versionOf(file))
  }

  #moveAside(file: string, why: string): void {
    this.#attempt(file, why, (aside) => {
      // The command may have taken away the right to rename it.
      const folder = path.dirname(file)
      const { mode } = fs.statSync(folder)
      if ((mode & 0o200) === 0) fs.chmodSync(folder, mode | 0o200)
      fs.renameSync(file, aside)
      return `Set aside ${file} as ${path.basename(aside)}`
    })
  }

  #checkWorktree(top: string, depth: number): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const [entry, head] = [path.join(top, ".git"), path.join(top, "HEAD")]
      const looksBare = ["objects", "commondir"].some((name) => statOf(path.join(top, name)) !== undefined)
      if (looksBare && this.#isNew(head)) this.#moveAside(head, "git could take this folder for a repository")

      const wasAbsent = this.#versions.get(entry) === absent
      if (this.#isNew(entry)) {
        const target = gitDirOf(top)
        if (target === entry) {
          if (depth > 0 && wasAbsent)
            this.#moveAside(entry, "git would run what a repository in a submodule's place names")
        } else if (target === undefined || !this.policy.git.folders.some((folder) => isInside(folder, target))) {
          this.#moveAside(entry, "git would follow it to another repository")
        }
      }
      const gitDir = gitDirOf(top)
      if (gitDir === undefined) return
      const common = homeOfWorktree(gitDir) ?? gitDir
      if (this.#isWritable(gitDir)) {
        for (const folder of new Set([gitDir, ...gitFoldersIn(this.#isWritable(common) ? common : gitDir)])) {
          yield* this.#checkGitFolder(folder)
        }
      }
      for (const [file, listed] of yield* this.#readIndex(top)) {
        // Git itself goes through no link to a submodule. This also keeps an odd index from leading in circles.
        if (!isNestedRepository(listed) || pointedAt(top, file) !== file) continue
        if (this.policy.git.roots.some((root) => isInside(root, file) || isInside(file, root))) {
          yield* this.#checkWorktree(file, depth + 1)
        }
      }
    })
  }

  #checkGitFolder(folder: string): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const at = (name: string): string => path.join(folder, name)
      for (const link of linksIn(folder)) if (this.#isNew(link)) this.#moveAside(link, "git would follow that link")

      const common = at("commondir")
      if (this.#isNew(common) && (pointedAt(folder, smallText(common)) ?? "") !== homeOfWorktree(folder)) {
        this.#moveAside(common, "git would take its config and hooks from the folder that it names")
      }
      for (const file of [at("config"), at("config.worktree")]) {
        if (this.#isNew(file) && !this.#isOpened(file)) yield* this.#checkConfig(file)
      }
      const hooks = linkTarget(at("hooks")) === undefined && !this.#isOpened(at("hooks")) ? entriesOf(at("hooks")) : []
      for (const { name } of hooks) {
        const hook = at(`hooks/${name}`)
        if (!name.includes(".") && this.#isNew(hook)) this.#moveAside(hook, "git would run it")
      }
      for (const [name, commands] of pendingCommands) {
        if (!this.#isNew(at(name))) continue
        const text = smallText(at(name))
        const kept = text.replace(commands, "")
        const why = "git would run what it names when the work is continued"
        if (text === "" && statOf(at(name))?.size !== 0) this.#moveAside(at(name), why)
        else if (kept !== text) this.#rewrite(at(name), kept, "commands", why)
      }
    })
  }

  #rewrite(file: string, text: string, what: string, why: string): void {
    this.#attempt(file, why, (aside) => {
      fs.renameSync(file, aside)
      fs.writeFileSync(file, text, { flag: "wx" })
      return `Set aside the ${what} in ${file}, and kept the whole file as ${path.basename(aside)}`
    })
  }

  #checkConfig(file: string): Effect.Effect<void> {
    const why = "git could run or follow what it names"
    const listing = statOf(file)?.isFile()
      ? this.git("/", "config", "--file", file, "--list", "-z")
      : Effect.succeed(undefined)
    return Effect.map(listing, (output) => {
      if (output === undefined) return this.#moveAside(file, why)
      const settings = settingsIn(output)
      const isHarmless = (setting: Setting): boolean => runsNothing(setting, path.dirname(file), this.policy.git.roots)
      const others = settings.filter((setting) => !isHarmless(setting))
      if (others.length === 0) return
      if (others.length === settings.length) return this.#moveAside(file, why)
      const keys = [...new Set(others.map(({ key }) => key))].join(", ")
      this.#rewrite(file, settings.filter(isHarmless).map(asConfigText).join(""), `settings ${keys}`, why)
    })
  }
}
