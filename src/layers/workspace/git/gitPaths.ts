import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { statOf, under } from "../../shared/files/realPath.js"
import { type AskGit, fields } from "./askGit.js"
import { entriesOf, smallText } from "./repository.js"

/**
 * The config files in a listing, which alternates an origin with a key and value. An empty included file never shows as
 * an origin, so `include.path` values are read too.
 */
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

/** Programs whose hook only reads its commands from a file at the top of the repository. */
const hookManagers = [
  { mark: "lefthook", files: /^\.?lefthook(-local)?\.(ya?ml|toml|json)$|^\.lefthook$/ },
  { mark: "pre-commit.com", files: /^\.pre-commit-config\.ya?ml$/ }
]

/** The hooks folder, and what its hooks hand over to. */
const hookPaths = (folder: string, top: string): ReadonlyArray<string> => {
  const hooks = entriesOf(folder).filter(({ name }) => !name.endsWith(".sample"))
  const text = hooks.map(({ name }) => smallText(path.join(folder, name))).join("\n")
  const managed = hookManagers
    .filter(({ mark }) => text.includes(mark))
    .flatMap(({ files }) => entriesOf(top).filter(({ name }) => files.test(name)))
  return [
    folder,
    // husky's hooks in `.husky/_` run the scripts of the same name in `.husky`.
    ...(path.basename(folder) === "_" && path.dirname(folder) !== top ? [path.dirname(folder)] : []),
    ...hooks.filter((hook) => hook.isSymbolicLink()).map(({ name }) => path.join(folder, name)),
    ...managed.map(({ name }) => path.join(top, name))
  ]
}

export interface GitPaths {
  /** The git folders that git itself finds from here. */
  readonly folders: ReadonlyArray<string>
  /** Hooks and config files. They need not exist. */
  readonly commands: ReadonlyArray<string>
  /** Each submodule's `.git`. They need not exist. */
  readonly submodules: ReadonlyArray<string>
}

const mostNesting = 4

/** What git takes commands from when the person next runs it in this folder, or in a submodule of it. */
export const gitPaths = (folder: string, git: AskGit, depth = 0): Effect.Effect<GitPaths> =>
  Effect.gen(function* () {
    const [found, listing] = yield* Effect.all(
      [
        git(folder, "rev-parse", "--show-toplevel", "--git-path", "hooks", "--git-dir", "--git-common-dir"),
        git(folder, "config", "--list", "--show-origin", "-z")
      ],
      { concurrency: 2 }
    )
    const [top, hooks, ...folders] = fields(found, "\n").map((each) => under(folder, each))
    if (top === undefined || hooks === undefined) return { folders: [], commands: [], submodules: [] }

    const modulesFile = path.join(top, ".gitmodules")
    const modules = statOf(modulesFile)?.isFile()
      ? fields(yield* git(folder, "config", "--file", modulesFile, "-z", "--get-regexp", "\\.path$"))
      : []
    const submodules = modules.map((entry) => path.join(top, entry.slice(entry.indexOf("\n") + 1), ".git"))
    const checkedOut = [...new Set(submodules)].filter(
      (entry) => depth < mostNesting && path.dirname(entry).startsWith(`${folder}/`) && statOf(entry) !== undefined
    )
    const inner = yield* Effect.forEach(checkedOut, (entry) => gitPaths(path.dirname(entry), git, depth + 1), {
      concurrency: 4
    })
    return {
      folders,
      commands: [
        ...hookPaths(path.normalize(hooks), top),
        ...new Set(configFiles(fields(listing), top)),
        ...inner.flatMap((paths) => paths.commands)
      ],
      submodules: [...submodules, ...inner.flatMap((paths) => paths.submodules)]
    }
  })
