/** Finds and reads the instruction files that apply to a session now. */
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { PointInput } from "../../../services/ExtensionPoints.js"
import { Session } from "../../../services/Session.js"
import { Settings, type SettingsService } from "../../../services/Settings.js"
import { readTextStart } from "../../shared/config/configFile.js"
import { listField, parseMarkdown } from "../../shared/config/markdownFile.js"
import { markdownUnder } from "../../shared/config/markdownTree.js"
import { realPathOf, selfAndAncestors, statOf } from "../../shared/files/fileTree.js"
import { isInside } from "../../shared/files/realPath.js"
import { foldersUpToRoot, instructionNames } from "../../shared/config/setupFolders.js"
import { type LinkGuard, linkGuard } from "../../shared/files/repository.js"
import { importRefusal, mentionsIn } from "./imports.js"

export interface InstructionFile extends PointInput<"instructions/loaded"> {
  readonly text: string
  /** The size of the whole text, which may be more than what was read. */
  readonly bytes: number
  /** The path that the model worked on, if that is why the file applies. */
  readonly trigger?: string | undefined
}

export interface Gathered {
  /** Most general first. */
  readonly files: Array<InstructionFile>
  readonly warnings: Array<string>
  /** Some rule waits for the model to work on one of its `paths`. */
  hasWaitingRules: boolean
}

interface Origin extends Omit<InstructionFile, "path" | "text" | "bytes"> {
  readonly guard?: LinkGuard | undefined
}

const maxImportDepth = 5
const maxFiles = 200

const [agentsName, claudeName, innerName, localName] = instructionNames
const mainNames = [agentsName, claudeName]

/** The person's own files, of which the first with any text is used. */
export const userFilesOf = ({ home, userHome }: Pick<SettingsService, "home" | "userHome">): Array<string> => [
  ...(home === undefined ? [] : mainNames.map((name) => path.join(home, name))),
  ...(userHome === undefined
    ? []
    : [".bridle/AGENTS.md", ".agents/AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"].map((name) =>
        path.join(userHome, name)
      ))
]

/** As in a `.gitignore`: a glob with no slash matches at any depth, and a folder stands for all that is in it. */
const firstMatch = Effect.fnUntraced(function* (
  globs: ReadonlyArray<string>,
  base: string,
  paths: ReadonlyArray<string>
) {
  const inside = paths.filter((each) => each !== base && isInside(base, each))
  if (inside.length === 0) return undefined
  const { default: picomatch } = yield* Effect.promise(() => import("picomatch"))
  const matcher = (some: ReadonlyArray<string>): ((name: string) => boolean) =>
    picomatch(
      some
        .map((glob) => glob.replace(/\/$/, ""))
        .map((glob) => (glob.includes("/") ? glob.replace(/^\.?\//, "") : `**/${glob}`))
        .flatMap((glob) => [glob, `${glob}/**`])
        .filter((glob) => glob !== ""),
      { dot: true }
    )
  const wanted = matcher(globs.filter((glob) => !glob.startsWith("!")))
  const excepted = matcher(globs.filter((glob) => glob.startsWith("!")).map((glob) => glob.slice(1)))
  return inside.find((each) => wanted(path.relative(base, each)) && !excepted(path.relative(base, each)))
})

/** `touched` holds the files and folders that the model has worked on. Each file is read up to `maxBytes`. */
export const gather = Effect.fnUntraced(function* (touched: ReadonlyArray<string>, maxBytes: number) {
  const { workspace } = yield* Session
  const settings = yield* Settings
  const found: Gathered = { files: [], warnings: [], hasWaitingRules: false }
  const taken = new Set<string>()
  const warn = (text: string): undefined => void found.warnings.push(text)

  const read = Effect.fnUntraced(function* (file: string, { guard, ...origin }: Origin) {
    if (statOf(file) === undefined) return undefined
    const refusal = guard?.(file)
    if (refusal !== undefined) return warn(`Skipped ${file}: ${refusal}.`)
    const start = yield* Effect.catchAll(readTextStart(file, maxBytes), ({ message }) =>
      Effect.succeed(warn(`Skipped ${message}`))
    )
    return start?.text.trim() ? ({ ...origin, ...start, path: file } satisfies InstructionFile) : undefined
  })

  const add: (file: InstructionFile, depth?: number) => Effect.Effect<void, never, Session | Settings> =
    Effect.fnUntraced(function* (file: InstructionFile, depth = 0) {
      if (taken.has(realPathOf(file.path))) return
      if (taken.size === maxFiles) return warn(`Skipped ${file.path}: there are over ${maxFiles} instruction files.`)
      taken.add(realPathOf(file.path))
      found.files.push(file)
      for (const { written, file: target } of mentionsIn(file.text, file.path, settings.userHome)) {
        const skip = (why: string): undefined => warn(`Skipped @${written} in ${file.path}: ${why}.`)
        if (target === undefined && /\.md$/i.test(written)) skip("there is no such file")
        if (target === undefined || taken.has(realPathOf(target))) continue
        const refusal =
          depth === maxImportDepth ? `imports nest ${maxImportDepth} deep at most` : yield* importRefusal(target, file)
        const origin = { owner: file.owner, trigger: file.trigger, reason: "import" } as const
        const imported = refusal === undefined ? yield* read(target, origin) : skip(refusal)
        if (imported !== undefined) yield* add(imported, depth + 1)
      }
    })

  const addFirstOf = Effect.fnUntraced(function* (files: ReadonlyArray<string>, origin: Origin) {
    for (const file of files) {
      const loaded = yield* read(file, origin)
      if (loaded !== undefined) return yield* add(loaded)
    }
  })

  /** A rule's `paths` start at `base`. */
  const addRule = Effect.fnUntraced(function* (file: string, base: string, origin: Origin) {
    const whole = yield* read(file, origin)
    if (whole === undefined) return
    const rule = yield* parseMarkdown(whole.text, file, settings.limits)
    const bytes = whole.bytes - Buffer.byteLength(whole.text) + Buffer.byteLength(rule.body)
    const globs = listField(rule, "paths", ",\n") ?? []
    if (rule.body === "") return
    if (globs.length === 0) return yield* add({ ...whole, text: rule.body, bytes })
    const trigger = yield* firstMatch(globs, base, touched)
    if (trigger === undefined) found.hasWaitingRules = true
    else yield* add({ ...whole, text: rule.body, bytes, trigger, reason: "paths" })
  })

  const addRules = (folder: string, base: string, origin: Origin): Effect.Effect<void, never, Session | Settings> =>
    Effect.forEach(
      markdownUnder(path.join(folder, ".claude", "rules"), origin.guard, found.warnings),
      (file) =>
        Effect.catchAll(addRule(file, base, origin), ({ message }) => Effect.succeed(warn(`Skipped ${message}`))),
      { discard: true }
    )

  yield* addFirstOf(userFilesOf(settings), { owner: "user" })
  if (settings.userHome !== undefined) yield* addRules(settings.userHome, workspace, { owner: "user" })

  const above = foldersUpToRoot(workspace).reverse()
  const folders = new Map<string, string | undefined>(above.map((folder) => [folder, undefined]))
  for (const trigger of touched) {
    const way = selfAndAncestors(trigger).filter((folder) => isInside(above[0] ?? workspace, folder))
    // Skip instruction files under `node_modules`, since third parties wrote them.
    if (way.some((folder) => !folders.has(folder) && path.basename(folder) === "node_modules")) continue
    for (const folder of way.reverse()) if (!folders.has(folder)) folders.set(folder, trigger)
  }
  const guard = linkGuard(workspace, settings)
  for (const [folder, trigger] of folders) {
    if (!statOf(folder)?.isDirectory()) continue
    const origin: Origin = { owner: "project", guard, trigger, reason: trigger === undefined ? undefined : "folder" }
    const at = (...names: Array<string>): Array<string> => names.map((name) => path.join(folder, name))
    yield* addFirstOf(at(...mainNames), origin)
    yield* addFirstOf(at(innerName), origin)
    yield* addRules(folder, folder, origin)
    yield* addFirstOf(at(localName), origin)
  }
  return found
})
