import * as path from "node:path"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Settings } from "../../../services/Settings.js"
import type { Shell, ShellError } from "../../../services/Shell.js"
import { ToolError } from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { describeError } from "../../shared/text/describeError.js"
import { isInside, resolveLinks } from "../../shared/files/realPath.js"
import { currentWorkspace, kindAt } from "../../shared/files/workspace.js"
import { TextWindow } from "../../shared/text/TextWindow.js"
import { runToEnd } from "../../shared/process/commands.js"
import { locateToRead, nameOf } from "../../shared/files/access.js"

const program = Effect.tryPromise({
  try: async () => resolveLinks((await import("@vscode/ripgrep")).rgPath),
  catch: (error) => new ToolError({ code: "SEARCH_FAILED", message: `ripgrep is missing: ${describeError(error)}` })
})

const versionControl = [".git", ".hg", ".svn", ".jj", ".sl", ".bzr"].map((name) => `--glob=!${name}`)

const commonOptions = ["--no-config", "--hidden", "--no-require-git", "--color=never", "--null", ...versionControl]

/** A glob with a slash counts from any of `folders`, or from the root. One with none is matched against the name. */
const matcher = Effect.fnUntraced(function* (glob: string, folders: ReadonlyArray<string>) {
  const { default: picomatch } = yield* Effect.promise(() => import("picomatch"))
  const isNegated = glob.startsWith("!")
  const pattern = isNegated ? glob.slice(1) : glob
  // As in app/(shop), parentheses are part of a name.
  const matches = picomatch(pattern.replace(/(?<!\\)[()|]/g, "\\$&"), { dot: true, nonegate: true })
  const namesOf = (file: string): ReadonlyArray<string> => {
    if (!pattern.includes("/")) return [path.basename(file)]
    if (path.isAbsolute(pattern)) return [file]
    return folders.filter((folder) => isInside(folder, file)).map((folder) => nameOf(file, folder))
  }
  return (file: string): boolean => isNegated !== namesOf(file).some((name) => matches(name))
})

export interface Search<A> {
  readonly options: ReadonlyArray<string>
  readonly path: string | undefined
  /** Only files that match it are searched. */
  readonly glob: string | undefined
  /** A global pattern. It matches one record of the output, whose first group is a file's path. */
  readonly record: RegExp
  readonly parse: (record: RegExpExecArray, name: string) => A
  readonly most: number
}

export interface Found<A> {
  readonly items: ReadonlyArray<A>
  readonly truncated: boolean
  /** What ripgrep could not read. */
  readonly complaints: string
}

/** Runs ripgrep in the sandbox, so that it sees what the shell sees, and stops it as soon as there is enough. */
export const ripgrep = <A>(
  search: Search<A>
): Effect.Effect<Found<A>, ToolError | ShellError, Shell | Settings | ToolCall | Scope.Scope> =>
  Effect.gen(function* () {
    const confinement = yield* (yield* ToolCall).confinement
    const { workspace } = confinement
    const service = yield* currentWorkspace
    const root = yield* locateToRead(search.path ?? ".")
    const kind = yield* kindAt(root)
    if (kind === undefined) return yield* new ToolError({ code: "NOT_FOUND", message: `${root.name} does not exist.` })

    const rg = service.ripgrep ?? (yield* program)
    const child = yield* service.spawn({
      argv: [rg, ...commonOptions, ...search.options, "--", root.path],
      cwd: kind === "folder" ? root.path : workspace,
      confinement: {
        ...confinement,
        mode: confinement.mode === "danger-full-access" ? confinement.mode : "read-only",
        readable: service.ripgrep === undefined ? [...confinement.readable, rg] : confinement.readable
      }
    })

    // ripgrep's own --glob would bring back files that .gitignore leaves out.
    const isWanted = yield* matcher(search.glob ?? "*", [root.path, workspace])
    const items: Array<A> = []
    const enough = yield* Deferred.make<void>()
    const errors = new TextWindow(1024)
    let pending = ""
    const stdout = (text: string): void => {
      if (items.length > search.most) return
      pending += text
      let used = 0
      for (const record of pending.matchAll(search.record)) {
        used = record.index + record[0].length
        const file = record[1] ?? ""
        if (search.glob === undefined || isWanted(file)) items.push(search.parse(record, nameOf(file, workspace)))
      }
      pending = pending.slice(used)
      if (items.length > search.most) Deferred.unsafeDone(enough, Effect.void)
    }
    const exit = yield* runToEnd(child, { stdout, stderr: (text) => errors.add(text) }, Deferred.await(enough))

    const complaints = errors.text().trim()
    const isOnlyUnreadable =
      complaints !== "" && complaints.split("\n").every((line) => /\(os error \d+\)$|…/.test(line))
    // Exit code 1 means no match, but it is also how the sandbox reports a fault of its own.
    const isClean = exit.code === 0 || (exit.code === 1 && complaints === "")
    if (!isClean && !exit.cut && items.length === 0 && !isOnlyUnreadable) {
      return yield* new ToolError({ code: "SEARCH_FAILED", message: complaints || "ripgrep ended early." })
    }
    return { items: items.slice(0, search.most), truncated: items.length > search.most, complaints }
  })
