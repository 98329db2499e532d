import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { statOf, under } from "../shared/files/realPath.js"
import { findProgram, outputOf } from "./programs.js"

const repositoryFolders = ["--git-dir", "--git-common-dir", "--git-path", "hooks"]

/** The listing alternates between an origin and a key with its value. An included file that is empty is no origin. */
const configFiles = (listing: ReadonlyArray<string>, top: string): ReadonlyArray<string> =>
  listing.flatMap((origin, index) => {
    if (index % 2 === 1 || !origin.startsWith("file:")) return []
    const file = under(top, origin.slice("file:".length))
    const included = /^include(?:if\..*)?\.path\n(.+)/.exec(listing[index + 1] ?? "")?.[1]
    if (included === undefined) return [file]
    return [
      file,
      under(
        path.dirname(file),
        included.replace(/^~(?=\/)/, () => os.homedir())
      )
    ]
  })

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

    const [top, ...folders] = yield* ask("\n", "rev-parse", "--show-toplevel", ...repositoryFolders)
    if (top === undefined) return []
    const listing = yield* ask("\0", "config", "--list", "--show-origin", "-z")
    const modulesFile = path.join(top, ".gitmodules")
    const modules = statOf(modulesFile)?.isFile()
      ? yield* ask("\0", "config", "--file", modulesFile, "-z", "--get-regexp", "\\.path$")
      : []
    return [
      ...folders.map((folder) => under(workspace, folder)),
      ...new Set(configFiles(listing, top)),
      ...modules.map((entry) => path.join(top, entry.slice(entry.indexOf("\n") + 1), ".git"))
    ]
  })
