import * as path from "node:path"
import * as Effect from "effect/Effect"
import { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import type { Place } from "../../shared/files/access.js"
import { selfAndAncestors } from "../../shared/files/fileTree.js"
import { isInside } from "../../shared/files/realPath.js"
import { currentWorkspace, kindAt } from "../../shared/files/workspace.js"

/**
 * The options that make ripgrep heed the `.gitignore` files of the repository around `root` and none above it. With no
 * repository, the workspace stands in for one. A repository of dotfiles, which holds the whole home, does not count.
 */
export const ignoreOptions = (root: Place): Effect.Effect<ReadonlyArray<string>, never, Shell | Settings> =>
  Effect.gen(function* () {
    const { confinement } = root
    const { userHome } = yield* Settings
    const workspace = yield* currentWorkspace
    const has = (name: string) => (folder: string) =>
      workspace.locate(path.join(folder, name), confinement).pipe(
        Effect.flatMap(kindAt),
        Effect.map((kind) => kind !== undefined)
      )
    const folders = selfAndAncestors(root.path)
    const isOwn = (folder: string): boolean => isInside(confinement.workspace, folder)
    const belowHome = folders.filter((folder) => isOwn(folder) || userHome === undefined || !isInside(folder, userHome))
    // ripgrep stops at a repository's top by itself, but only while it is told to require one.
    if (yield* Effect.exists(belowHome, has(".git"))) return []
    const above = yield* Effect.filter(folders.slice(1).filter(isOwn), has(".gitignore"))
    return [
      "--no-require-git",
      "--no-ignore-parent",
      ...above.reverse().map((folder) => `--ignore-file=${path.join(folder, ".gitignore")}`)
    ]
  })
