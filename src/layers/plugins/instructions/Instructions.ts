import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { WhenCalled } from "../../../services/Lifetime.js"
import { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import { Settings, type SettingsService } from "../../../services/Settings.js"
import { readTextStart } from "../../shared/config/configFile.js"
import { realPathOf, selfAndAncestors, statOf } from "../../shared/files/fileTree.js"
import { type LinkGuard, linkGuard, repositoryOf } from "../../shared/files/repository.js"

const Config = Schema.Struct({
  /** For all the files together. */
  maxBytes: Schema.optionalWith(Schema.Int.pipe(Schema.positive()), { default: () => 65_536 })
})

/** Files that stand in for each other: the first with any text is used. */
interface Place {
  readonly owner: "user" | "project"
  readonly files: ReadonlyArray<string>
  readonly guard?: LinkGuard
}

interface Loaded {
  readonly path: string
  readonly owner: Place["owner"]
  readonly text: string
  readonly bytes: number
}

const filesIn = (folder: string): Array<string> => ["AGENTS.md", "CLAUDE.md"].map((name) => path.join(folder, name))

const userFiles = [".bridle/AGENTS.md", ".agents/AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md"]

/** Most general first. */
const placesFor = (workspace: string, settings: SettingsService): Array<Place> => {
  const { home, userHome } = settings
  const own = [
    ...(home === undefined ? [] : filesIn(home)),
    ...(userHome === undefined ? [] : userFiles.map((file) => path.join(userHome, file)))
  ]
  const folders = selfAndAncestors(workspace).reverse()
  const guard = linkGuard(workspace, settings)
  const inRepository = folders.slice(folders.indexOf(repositoryOf(workspace)))
  return [
    { owner: "user", files: own },
    ...inRepository.map((folder): Place => ({ owner: "project", files: filesIn(folder), guard }))
  ]
}

const readPlace = Effect.fnUntraced(function* (
  { owner, files, guard }: Place,
  maxBytes: number,
  warnings: Array<string>
) {
  for (const file of files.filter((each) => statOf(each) !== undefined)) {
    const refusal = guard?.(file)
    const read = refusal === undefined ? yield* Effect.either(readTextStart(file, maxBytes)) : undefined
    if (read === undefined) warnings.push(`Skipped ${file}: ${refusal}.`)
    else if (read._tag === "Left") warnings.push(`Skipped ${read.left.message}`)
    else if (read.right?.text.trim()) return { path: file, owner, ...read.right } satisfies Loaded
  }
  return undefined
})

/** The most that one file may take. Short files stay whole, and long ones share what is left equally. */
const fairShare = (files: ReadonlyArray<Loaded>, maxBytes: number): number => {
  const sizes = files.map(({ bytes }) => bytes).sort((a, b) => a - b)
  let left = maxBytes
  for (const [index, size] of sizes.entries()) {
    const share = Math.floor(left / (sizes.length - index))
    if (size > share) return share
    left -= size
  }
  return maxBytes
}

const present = ({ path: file, owner, text, bytes }: Loaded, share: number): string => {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(share))
  const kept = text.slice(0, read).replace(/\r\n?/g, "\n").trim()
  const cut = bytes > share ? "\n[The file goes on. Read the rest if the task needs it.]" : ""
  return `<instructions file=${JSON.stringify(file)} from="${owner}">\n${kept}${cut}\n</instructions>`
}

const introduction =
  "# Instructions\nFollow these files. Where they disagree, a later one wins, and what the user asks beats them all. " +
  "A folder deeper in the workspace may have an AGENTS.md of its own: read it before you change files there."

const load = Effect.fnUntraced(function* (maxBytes: number) {
  const session = yield* Session
  const warnings: Array<string> = []
  const places = placesFor(session.workspace, yield* Settings)
  const found = yield* Effect.forEach(places, (place) => readPlace(place, maxBytes, warnings))
  const files = [...new Map(found.flatMap((file) => (file ? [[realPathOf(file.path), file]] : []))).values()]

  const share = fairShare(files, maxBytes)
  for (const file of files.filter(({ bytes }) => bytes > share)) {
    warnings.push(`The model gets only the first ${share} bytes of ${file.path} (agent-instructions: maxBytes).`)
  }
  if (files.length > 0) {
    const text = [introduction, ...files.map((file) => present(file, share))].join("\n\n")
    yield* Registry.section({ name: "instructions", order: 500, text })
  }
  // A subagent reads the same files, and its parent has said all this.
  if (session.parent !== undefined) return
  yield* Effect.forEach(warnings, Notices.warn)
  for (const file of files) yield* session.emit("instructions/loaded", { path: file.path, owner: file.owner })
})

type Needs = Registry | Settings | Notices | WhenCalled<Scope.Scope>

/** The `agent-instructions` row. The files are read when a session starts or resumes. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Needs> = Plugin.make({
  name: "agent-instructions",
  config: Config,
  standing: ({ maxBytes }) => Layer.scopedDiscard(Registry.on("agent/session-start", () => load(maxBytes)))
})
