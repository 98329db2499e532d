import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ConfigError } from "../../../services/ConfigError.js"
import type { JsonObject } from "../../../services/Message.js"
import type { SettingsService } from "../../../services/Settings.js"
import { parseDocument } from "../../shared/config/configDocument.js"
import { readConfigFile } from "../../shared/config/configFile.js"
import type { Dialect, Hook, HookSource } from "../protocol.js"
import { isEventName, readEventMap } from "./eventMap.js"

export interface SettingsFile {
  readonly file: string
  readonly content: JsonObject
}

/** A dialect, with the way that its program finds its files. */
export interface LoadingDialect extends Dialect {
  /** Reads the user's and the workspace's files. */
  readonly loadUsual: (loader: Loader) => Effect.Effect<void>
  /** Takes in settings files, the weakest first. */
  readonly addSettings: (loader: Loader, files: ReadonlyArray<SettingsFile>, source: Omit<HookSource, "file">) => void
  readonly pluginSource: (loader: Loader, root: string, manifest: JsonObject) => Effect.Effect<Omit<HookSource, "file">>
}

/** A file whose hooks and rules were taken in. */
export interface Applied {
  readonly dialect: Dialect
  readonly file: string
}

export interface FileRule {
  readonly kind: "ask" | "deny"
  readonly rule: string
  readonly file: string
  readonly field: string
}

/** A setting that changes a hook or turns it off, and says so through `report`. */
export type Switch = (hook: Hook, report: Loader) => Hook | undefined

export interface LoaderOptions {
  readonly settings: SettingsService
  readonly workspace: string
  readonly usualTimeoutMs: number
  /** What other plugins have loaded for this session. */
  readonly taken: ReadonlyArray<Applied>
}

/** Whether a key at the top of a file holds hooks or rules. Events begin with a capital. */
const isApplied = (key: string): boolean => /^(hooks|permissions|[A-Z]\w+)$/.test(key)

/** Gathers what one session's hook files say, and what is wrong with them. */
export class Loader {
  readonly hooks: Array<Hook> = []
  readonly applied: Array<Applied> = []
  readonly rules: Array<FileRule> = []
  readonly warnings: Array<string> = []
  /** What was found and not applied, with the files that it is in. */
  readonly unapplied = new Map<string, Set<string>>()
  /** Workspace files that were left out for want of trust. */
  readonly untrusted: Array<string> = []
  /** Files that are there, but could not be read. */
  readonly unreadable: Array<string> = []
  /** Every file that was looked for, with its text if it is there. */
  readonly texts = new Map<string, string | undefined>()
  /** Run once all is loaded: a program's settings also govern its plugins' hooks. */
  readonly switches: Array<Switch> = []

  constructor(readonly options: LoaderOptions) {}

  fault(file: string, field: string, problem: string): void {
    this.warnings.push(
      `${new ConfigError({ file, field, problem }).message.replace(/([^.?])$/, "$1.")} It is left out.`
    )
  }

  skip(file: string, what: string): void {
    this.unapplied.set(what, (this.unapplied.get(what) ?? new Set<string>()).add(file))
  }

  isTaken(dialect: Dialect, file: string): boolean {
    return this.options.taken.some((other) => other.dialect === dialect && other.file === file)
  }

  /** `undefined` if there is no such file. */
  readOrFail(file: string): Effect.Effect<JsonObject | undefined, ConfigError> {
    return Effect.gen(this, function* () {
      const text = yield* readConfigFile(file, this.options.settings.limits.configFileBytes)
      this.texts.set(file, text)
      if (text === undefined) return undefined
      const { value, repeated } = yield* parseDocument(file, text)
      for (const { at, key, line } of repeated.filter(({ at, key }) => isApplied(String(at[0] ?? key)))) {
        const field = [...at, key].join(".")
        const problem = "This key is there twice, and only the last one counts."
        this.warnings.push(new ConfigError({ file, line, field, problem }).message)
      }
      return value
    })
  }

  /** Looks into a file without loading it. */
  peek(file: string): Effect.Effect<JsonObject | undefined, ConfigError> {
    return new Loader(this.options).readOrFail(file)
  }

  /** Of these files, those that are there, can be read and have not been read before. */
  read(files: ReadonlyArray<string>): Effect.Effect<Array<SettingsFile>> {
    const one = (file: string): Effect.Effect<Array<SettingsFile>> =>
      Effect.suspend(() => (this.texts.has(file) ? Effect.succeed(undefined) : this.readOrFail(file))).pipe(
        Effect.match({
          onSuccess: (content) => (content === undefined ? [] : [{ file, content }]),
          onFailure: ({ message }) => {
            this.unreadable.push(file)
            this.warnings.push(`${message} The whole file is left out.`)
            return []
          }
        })
      )
    return Effect.map(Effect.forEach(files, one), (found) => found.flat())
  }

  /** Like `read`, if the workspace is trusted. Otherwise it gives none, and adds those that matter to `untrusted`. */
  readTrusted(files: ReadonlyArray<string>): Effect.Effect<Array<SettingsFile>> {
    return Effect.gen(this, function* () {
      const found = yield* this.read(files)
      if (found.length === 0 || (yield* this.options.settings.trusts(this.options.workspace))) return found
      const matters = ({ content }: SettingsFile): boolean => Object.keys(content).some(isApplied)
      this.untrusted.push(...found.filter(matters).map(({ file }) => file))
      return []
    })
  }

  /** The hooks under the key `hooks`, or in a bare event map. */
  add(dialect: Dialect, source: HookSource, content: JsonObject): void {
    const { file } = source
    if (this.isTaken(dialect, file)) return
    // Hooks that are written out in a row have a description in place of a path.
    if (path.isAbsolute(file)) this.applied.push({ dialect, file })
    const reader = {
      dialect,
      source,
      usualTimeoutMs: this.options.usualTimeoutMs,
      fault: (field: string, problem: string) => this.fault(file, field, problem),
      unapplied: (what: string) => this.skip(file, what)
    }
    const map = content["hooks"] ?? {}
    if (Predicate.isRecord(map)) this.hooks.push(...readEventMap(reader, map, "hooks."))
    else this.fault(file, "hooks", 'must be an object with a key for each event, such as "PreToolUse"')
    const bare = Object.entries(content).filter(([key]) => isEventName(dialect, key))
    this.hooks.push(...readEventMap(reader, Object.fromEntries(bare), ""))
  }
}
