import * as path from "node:path"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Settings } from "../../../services/Settings.js"
import type { Shell, ShellError } from "../../../services/Shell.js"
import { ToolError } from "../../../services/Tool.js"
import type { ToolCall } from "../../../services/ToolCall.js"
import { isDenied, nameOf, type Place } from "../../shared/files/access.js"
import { globSpellings } from "../../shared/files/globSpellings.js"
import { notFound } from "../../shared/files/missing.js"
import { isInside, resolveLinks } from "../../shared/files/realPath.js"
import { currentWorkspace, kindAt } from "../../shared/files/workspace.js"
import { forEachText } from "../../shared/process/commands.js"
import { describeError } from "../../shared/text/describeError.js"
import { TextWindow } from "../../shared/text/TextWindow.js"
import { ignoreOptions } from "./ignoreFiles.js"

const program = Effect.tryPromise({
  try: async () => resolveLinks((await import("@vscode/ripgrep")).rgPath),
  catch: (error) => new ToolError({ code: "SEARCH_FAILED", message: `ripgrep is missing: ${describeError(error)}` })
})

const versionControl = [".git", ".hg", ".svn", ".jj", ".sl", ".bzr"].map((name) => `--glob=!${name}`)

const commonOptions = ["--no-config", "--hidden", "--color=never", "--null", ...versionControl]

/** A glob with a slash counts from any of `folders`, or from the root. One with none is matched against the name. */
const matcher = Effect.fnUntraced(function* (glob: string, folders: ReadonlyArray<string>) {
  const { default: picomatch } = yield* Effect.promise(() => import("picomatch"))
  const isNegated = glob.startsWith("!")
  const pattern = isNegated ? glob.slice(1) : glob
  const matches = picomatch(globSpellings(pattern), { dot: true, nonegate: true })
  const namesOf = (file: string): ReadonlyArray<string> => {
    if (!pattern.includes("/")) return [path.basename(file)]
    if (path.isAbsolute(pattern)) return [file]
    return folders.filter((folder) => isInside(folder, file)).map((folder) => nameOf(file, folder))
  }
  return (file: string): boolean => isNegated !== namesOf(file).some((name) => matches(name))
})

// oxlint-disable-next-line no-control-regex
export const pathRecord: RegExp = /([^\0]*)\0/gy

export interface Search<A> {
  readonly options: ReadonlyArray<string>
  readonly root: Place
  /** Nothing is shown from a path that a rule denies to one of these tools. */
  readonly tools: ReadonlyArray<string>
  /** Only files that match it are searched. */
  readonly glob: string | undefined
  /** A global, sticky pattern for one record of the output. Its first group is a file's path. */
  readonly record: RegExp
  readonly parse: (record: RegExpExecArray, name: string) => A
  readonly skip?: number | undefined
  readonly most: number
}

export interface SearchOutput<A> {
  readonly items: ReadonlyArray<A>
  readonly truncated: boolean
  /** What ripgrep could not read. */
  readonly complaints: string
}

/** ripgrep puts this between records, with no NUL after the path. */
const binaryRemark = /^[^]*: (?:binary file matches|WARNING: stopped searching binary file)[^\n]*\n/

const recordsIn = (output: Stream.Stream<Uint8Array>, record: RegExp): Stream.Stream<RegExpExecArray> =>
  Stream.suspend(() => {
    const decoder = new TextDecoder()
    let pending = ""
    return Stream.mapConcat(output, (bytes) => {
      pending += decoder.decode(bytes, { stream: true })
      const records = [...pending.matchAll(record)]
      const last = records.at(-1)
      if (last !== undefined) pending = pending.slice(last.index + last[0].length)
      return records
    })
  })

/** Runs ripgrep in the sandbox, so that it sees what the shell sees, and stops it as soon as there is enough. */
export const ripgrep = <A>(
  search: Search<A>
): Effect.Effect<SearchOutput<A>, ToolError | ShellError, Shell | Settings | ToolCall | Scope.Scope> =>
  Effect.gen(function* () {
    const { root, most } = search
    const { confinement } = root
    const kind = yield* kindAt(root)
    if (kind === undefined) return yield* notFound(root)

    const workspace = yield* currentWorkspace
    const rg = workspace.ripgrep ?? (yield* program)
    // The patterns of an --ignore-file count from the working folder.
    const cwd = kind === "folder" && !isInside(confinement.workspace, root.path) ? root.path : confinement.workspace
    const child = yield* workspace.spawn({
      argv: [rg, ...commonOptions, ...(yield* ignoreOptions(root)), ...search.options, "--", root.path],
      cwd,
      confinement: {
        ...confinement,
        mode: confinement.mode === "danger-full-access" ? confinement.mode : "read-only",
        readable: workspace.ripgrep === undefined ? [...confinement.readable, rg] : confinement.readable
      }
    })
    const errors = new TextWindow(1024)
    const complaining = yield* Effect.forkScoped(forEachText(child.stderr, (text) => errors.add(text)))
    yield* child.endInput

    // ripgrep's own --glob would bring back files that .gitignore leaves out.
    const isWanted = yield* matcher(search.glob ?? "*", [root.path, confinement.workspace])
    const isRefused = yield* Effect.cachedFunction((file: string) =>
      Effect.exists(search.tools, (tool) => isDenied(tool, file))
    )
    const items = yield* recordsIn(child.stdout, search.record).pipe(
      Stream.map((record) => ({ record, file: (record[1] ?? "").replace(binaryRemark, "") })),
      Stream.filter(({ file }) => search.glob === undefined || isWanted(file)),
      // Check the folder first: if it is refused, its files need no check of their own.
      Stream.filterEffect(({ file }) =>
        Effect.negate(Effect.exists([path.dirname(file), file], (each) => isRefused(each)))
      ),
      Stream.drop(search.skip ?? 0),
      Stream.take(most + 1),
      Stream.map(({ record, file }) => search.parse(record, nameOf(file, confinement.workspace))),
      Stream.runCollect,
      Effect.map(Chunk.toReadonlyArray)
    )
    const truncated = items.length > most
    if (truncated) yield* child.stop
    const { code } = yield* child.exit
    yield* Fiber.join(complaining)

    const complaints = errors.text().trim()
    const isOnlyUnreadable =
      complaints !== "" && complaints.split("\n").every((line) => /\(os error \d+\)$|…/.test(line))
    // Exit code 1 means no match, but it is also how the sandbox reports a fault of its own.
    const isClean = code === 0 || (code === 1 && complaints === "")
    if (!isClean && items.length === 0 && !isOnlyUnreadable) {
      return yield* new ToolError({ code: "SEARCH_FAILED", message: complaints || "ripgrep ended early." })
    }
    return { items: items.slice(0, most), truncated, complaints }
  })
