import * as path from "node:path"
import * as Effect from "effect/Effect"
import { statOf, under } from "../shared/realPath.js"
import { findProgram, outputOf } from "./programs.js"

const repositoryFolders = ["--git-dir", "--git-common-dir", "--git-path", "hooks"]

/**
 * What git takes commands from when the person next runs it here, besides `.git`: the repository that a `.git` file
 * points to, the hooks folder, included config files and each submodule's `.git`. Asking runs none of them.
 */
export const gitPaths = (workspace: string, writable: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const git = findProgram("git", writable)
    if (git === undefined) return []
    const ask = (separator: string, ...args: Array<string>): Effect.Effect<Array<string>> =>
      Effect.match(outputOf(git, ["-C", workspace, "-c", "safe.directory=*", ...args]), {
        onFailure: () => [],
        onSuccess: (output) => output.split(separator).filter((entry) => entry !== "")
      })

    const [up, ...folders] = yield* ask("\n", "rev-parse", "--show-toplevel", ...repositoryFolders)
    if (up === undefined) return []
    const origins = yield* ask("\0", "config", "--list", "--show-origin", "--name-only", "-z")
    const modulesFile = path.join(up, ".gitmodules")
    const modules = statOf(modulesFile)?.isFile()
      ? yield* ask("\0", "config", "--file", modulesFile, "-z", "--get-regexp", "\\.path$")
      : []
    return [
      ...folders.map((folder) => under(workspace, folder)),
      ...new Set(origins.filter((entry) => entry.startsWith("file:")).map((entry) => under(up, entry.slice(5)))),
      ...modules.map((entry) => path.join(up, entry.slice(entry.indexOf("\n") + 1), ".git"))
    ]
  })
