import { createHash } from "node:crypto"
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { PresetFolder } from "../../../layers/presets/presetFolder.js"
import { describeError } from "../../../layers/shared/text/describeError.js"
import { realPathOf, statOf } from "../../../layers/shared/files/fileTree.js"
import { isInside } from "../../../layers/shared/files/realPath.js"
import { foldersUpToRoot, instructionNames } from "../../../layers/shared/config/setupFolders.js"
import { outsideImports } from "../../../layers/plugins/instructions/imports.js"
import { filesToTrust } from "../../../layers/plugins/skills/trust.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { Limits } from "../../../services/Limits.js"

/** A config file with the text that was digested, or a preset. */
export type SurveyItem =
  | {
      readonly kind: "claude-code" | "codex" | "mcp" | "skill" | "named" | "prompt" | "instructions"
      readonly path: string
      readonly text: string
    }
  | { readonly kind: "preset"; readonly path: string; readonly preset: PresetFolder }

/** What in a workspace would run code if it were trusted. Making one runs none of it. */
export interface Survey {
  /** The real path. */
  readonly workspace: string
  /** By the system's clock, since it is compared with the times of files. */
  readonly takenAt: number
  readonly items: ReadonlyArray<SurveyItem>
  /** The SHA-256 of each file, by its path from the workspace. */
  readonly files: Readonly<Record<string, string>>
  /**
   * The same for Markdown files that do more than instruct. Kept apart from `files`, so that an older trust record
   * neither covers them nor is made invalid by them.
   */
  readonly prompts: Readonly<Record<string, string>>
}

const maxEntries = 20_000
const maxTotalBytes = 256 * 1024 * 1024

const hookFiles = [
  ["claude-code", ".claude/settings.json"],
  ["claude-code", ".claude/settings.local.json"],
  ["codex", ".codex/hooks.json"],
  ["codex", ".codex/config.toml"]
] as const

/** Only scripts are hashed: hooks keep logs and caches beside them, and changes to those must not undo the trust. */
const isScript = (file: string): boolean =>
  /\.(sh|bash|zsh|py|[cm]?[jt]s|rb|pl)$/.test(file) || ((statOf(file)?.mode ?? 0) & 0o111) !== 0

const isInstalled = (name: string): boolean => name === "node_modules" || name === ".venv"

/** Reads within one budget, since a link in a stranger's repository can lead anywhere. */
class BudgetedReader {
  readonly digests = new Map<string, string>()
  #entries = 0
  #bytes = 0

  constructor(private readonly workspace: string) {}

  /** The regular files at or under a path, through links. `above` keeps a link from leading in a circle. */
  *filesAt(start: string, skip?: (name: string) => boolean, above: ReadonlyArray<string> = []): Generator<string> {
    if (++this.#entries > maxEntries) throw new Error(`There are more than ${maxEntries} files to check.`)
    const stats = statOf(start)
    if (stats?.isFile()) yield start
    if (!stats?.isDirectory() || above.includes(realPathOf(start))) return
    const inside = [...above, realPathOf(start)]
    for (const name of fs.readdirSync(start).sort()) {
      if (!skip?.(name)) yield* this.filesAt(path.join(start, name), skip, inside)
    }
  }

  read(file: string): Buffer {
    const size = fs.statSync(file).size
    if ((this.#bytes += size) > maxTotalBytes) throw new Error(`There are more than ${maxTotalBytes} bytes to check.`)
    // Some files under /proc claim to be empty and never end.
    return size === 0 ? Buffer.alloc(0) : fs.readFileSync(file)
  }

  record(file: string, bytes: Buffer = this.read(file)): void {
    this.digests.set(path.relative(this.workspace, file), createHash("sha256").update(bytes).digest("hex"))
  }

  /** Records the file, if there is one. */
  item(kind: Exclude<SurveyItem["kind"], "preset">, file: string): Array<SurveyItem> {
    if (!statOf(file)?.isFile()) return []
    const bytes = this.read(file)
    this.record(file, bytes)
    return [{ kind, path: path.relative(this.workspace, file), text: new TextDecoder().decode(bytes) }]
  }
}

const configItems = (workspace: string, skills: ReadonlyArray<string>, reader: BudgetedReader): Array<SurveyItem> => {
  const folders = foldersUpToRoot(workspace)
  for (const scripts of folders.flatMap((folder) =>
    [".claude", ".codex"].map((name) => path.join(folder, name, "hooks"))
  )) {
    for (const file of reader.filesAt(scripts, isInstalled)) if (isScript(file)) reader.record(file)
  }
  return [
    ...reader.item("mcp", path.join(workspace, ".mcp.json")),
    ...folders.flatMap((folder) => hookFiles.flatMap(([kind, file]) => reader.item(kind, path.join(folder, file)))),
    ...skills.flatMap((file) => reader.item("skill", file))
  ]
}

const promptItems = (workspace: string, prompts: ReadonlyArray<string>, reader: BudgetedReader): Array<SurveyItem> => {
  const instructions = foldersUpToRoot(workspace)
    .flatMap((folder) => instructionNames.map((name) => path.join(folder, name)))
    .filter((file) => statOf(file)?.isFile() && outsideImports(String(reader.read(file)), file, workspace).length > 0)
  return [
    ...prompts.flatMap((file) => reader.item("prompt", file)),
    ...instructions.flatMap((file) => reader.item("instructions", file))
  ]
}

export const survey = (given: string, limits: Limits): Effect.Effect<Survey, ConfigError> =>
  Effect.gen(function* () {
    const attempt = <A>(read: () => A): Effect.Effect<A, ConfigError> =>
      Effect.try({
        try: read,
        catch: (error) => new ConfigError({ file: given, problem: `This cannot be trusted. ${describeError(error)}` })
      })
    const workspace = yield* attempt(() => fs.realpathSync.native(`${path.resolve(given)}${path.sep}`))
    const takenAt = Date.now()
    const reader = new BudgetedReader(workspace)
    const { skills, prompts } = yield* filesToTrust(workspace, limits)
    const items = yield* attempt(() => configItems(workspace, skills, reader))

    const root = path.join(workspace, ".bridle", "presets")
    if (statOf(root) !== undefined) {
      const recordAll = (start: string): void => [...reader.filesAt(start)].forEach((file) => reader.record(file))
      yield* attempt(() => recordAll(root))
      const { filesNamedBy, presetsIn } = yield* Effect.promise(() => import("./workspacePresets.js"))
      for (const preset of yield* presetsIn(root, limits)) {
        items.push({ kind: "preset", path: path.relative(workspace, preset.folders[0] ?? root), preset })
        const elsewhere = preset.rows
          .flatMap(({ source }) => source.paths)
          .filter((source) => isInside(workspace, source) && !isInside(root, source))
        yield* attempt(() => elsewhere.forEach(recordAll))
        const named = filesNamedBy(preset, workspace).filter((file) => isInside(workspace, file))
        items.push(...(yield* attempt(() => named.flatMap((file) => reader.item("named", file)))))
      }
    }
    const second = new BudgetedReader(workspace)
    items.push(...(yield* attempt(() => promptItems(workspace, prompts, second))))
    const digests = { files: Object.fromEntries(reader.digests), prompts: Object.fromEntries(second.digests) }
    return { workspace, takenAt, items, ...digests }
  })
