import * as path from "node:path"
import * as Effect from "effect/Effect"
import { isInside, resolveLinks, statOf } from "../../shared/files/realPath.js"
import type { AskGit } from "./askGit.js"
import { gitPaths } from "./gitPaths.js"
import { gitFoldersIn, type Repository, repositoryAround } from "./repository.js"

/** How the repositories of the writable folders are laid out in the sandbox. All paths are real. */
export interface GitZones {
  /** The git folders that `git: write` opens, whether or not it is on. */
  readonly folders: ReadonlyArray<string>
  /** To stay read-only. */
  readonly protect: ReadonlyArray<string>
  /** The hooks and config files among them that lie outside the git folders. */
  readonly commands: ReadonlyArray<string>
}

export const noGitZones: GitZones = { folders: [], protect: [], commands: [] }

export const foldersOf = (repository: Repository | undefined): ReadonlyArray<string> =>
  repository === undefined ? [] : [repository.commonDir]

/** In a git folder: what git runs, or follows to another folder. */
const controls = ["config", "config.worktree", "hooks", "commondir"]

/** `roots` are the workspace and then the added folders. An added folder's repository counts only if it lies inside. */
export const gitZones = (roots: ReadonlyArray<string>, isOpen: boolean, git: AskGit): Effect.Effect<GitZones> =>
  Effect.map(
    Effect.forEach(roots, (root) => gitPaths(root, git)),
    (found) => {
      const all = (kind: keyof (typeof found)[number]): Array<string> =>
        found.flatMap((paths) => paths[kind].map(resolveLinks))
      const repositories = roots.flatMap((root, index) => {
        const repository = repositoryAround(root)
        return repository !== undefined && (index === 0 || repository.top === root) ? [repository] : []
      })
      // A submodule's `.git` may be a real git folder. Skip links, which could make any protected folder pass for one.
      const embedded = found
        .flatMap(({ submodules }) => submodules)
        .filter((entry) => resolveLinks(entry) === entry && statOf(entry)?.isDirectory())
        .filter((entry) => roots.some((root) => isInside(root, entry)))
      const folders = [...repositories.flatMap(foldersOf), ...embedded]
      const isOwn = (file: string): boolean => folders.some((folder) => isInside(folder, file))
      const entries = [
        ...roots.map((root) => resolveLinks(path.join(root, ".git"))),
        ...all("folders"),
        ...all("submodules")
      ]
      const closed = isOpen
        ? [
            ...entries.filter((entry) => !isOwn(entry)),
            ...folders.flatMap(gitFoldersIn).flatMap((folder) => controls.map((name) => path.join(folder, name)))
          ]
        : [...entries, ...folders]
      const commands = all("commands")
      return { folders, protect: [...closed, ...commands], commands: commands.filter((file) => !isOwn(file)) }
    }
  )
