import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../../services/ConfigError.js"
import type { HookDialect } from "../../../services/HookRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import { Permissions } from "../../../services/Permissions.js"
import { Settings, type SettingsService } from "../../../services/Settings.js"
import { isSecretVariable } from "../../shared/process/childEnvironment.js"
import { oneLine } from "../../shared/text/clip.js"
import { manifestPathOf } from "../../shared/config/pluginFolder.js"
import { isHostSecret } from "../claudeCode/action.js"
import { claudeCode } from "../claudeCode/dialect.js"
import { codex } from "../codex/dialect.js"
import { type Hook, placeOf, type HookSource } from "../protocol.js"
import { type Applied, type FileRule, Loader, type Switch, type LoadingDialect } from "./Loader.js"
import { managedFiles } from "./managedFiles.js"
import { asHooksFile, loadPlugin } from "./pluginDirs.js"

const dialects: Readonly<Record<HookDialect, LoadingDialect>> = { "claude-code": claudeCode, codex }

/** One file, or hooks that are written out. */
export type Given = { readonly dialect: HookDialect; readonly source: Omit<HookSource, "file"> } & (
  | { readonly file: string; readonly hooks: JsonObject }
  /** A relative path starts at `directory` if the file is there, else at the workspace, which must then be trusted. */
  | { readonly file: string; readonly directory: string | undefined; readonly hooks?: undefined }
)

/** Where a plugin's hooks come from. */
export interface HookPlan {
  /** Programs whose user and workspace files are read. */
  readonly usual: ReadonlyArray<HookDialect>
  /** Programs whose plugins are read, among the host's plugin folders. */
  readonly plugins: ReadonlyArray<HookDialect>
  readonly given: ReadonlyArray<Given>
  readonly defaultTimeoutMs?: number | undefined
  readonly stderrSummaryMaxChars?: number | undefined
  /** The name that payloads give for the model. */
  readonly model?: string | undefined
}

/** What other plugins have loaded for the same session. */
export interface Neighbours {
  readonly taken: ReadonlyArray<Applied>
  readonly switches: ReadonlyArray<Switch>
}

export interface Loaded {
  readonly hooks: ReadonlyArray<Hook>
  readonly rules: ReadonlyArray<FileRule>
  /** For the person, one line each. */
  readonly warnings: ReadonlyArray<string>
  /** Every file that was looked for, with its text if it is there. */
  readonly texts: ReadonlyMap<string, string | undefined>
  readonly applied: ReadonlyArray<Applied>
  readonly switches: ReadonlyArray<Switch>
  /** Files that are there, and were left out because they are broken or not trusted. */
  readonly refused: ReadonlyArray<string>
}

/** A plugin that is made for both programs is loaded once: as Claude Code's, unless only Codex was asked for. */
const dialectOfPlugin = (root: string, { usual }: HookPlan): LoadingDialect => {
  const preferred =
    usual.includes("codex") && !usual.includes("claude-code") ? [codex, claudeCode] : [claudeCode, codex]
  return preferred.find((dialect) => fs.existsSync(manifestPathOf(dialect.name, root))) ?? preferred[0] ?? codex
}

/** A file that was named must be there and sound: whoever named it relies on it. */
const loadGiven = Effect.fnUntraced(function* (loader: Loader, given: Given) {
  const dialect = dialects[given.dialect]
  if (given.hooks) {
    return dialect.addSettings(loader, [{ file: given.file, content: asHooksFile(given.hooks) }], given.source)
  }

  const { settings, workspace } = loader.options
  const beside = path.resolve(given.directory ?? ".", given.file)
  const inWorkspace = given.directory !== undefined && !path.isAbsolute(given.file) && !fs.existsSync(beside)
  const file = inWorkspace ? path.resolve(workspace, given.file) : beside
  const content = yield* loader.readOrFail(file)
  if (content === undefined) {
    const places = [...new Set([beside, file])].join(" or ")
    return yield* new ConfigError({ field: "configPath", problem: `There is no file ${places}.` })
  }
  if (inWorkspace && !(yield* settings.trusts(workspace, file))) loader.untrusted.push(file)
  else dialect.addSettings(loader, [{ file, content }], given.source)
})

const loadUsual = (loader: Loader, dialect: LoadingDialect): Effect.Effect<void> =>
  Effect.map(dialect.loadUsual(loader), () => {
    // A host without a `userHome` does not look at the machine's managed files either.
    if (loader.options.settings.userHome === undefined) return
    for (const file of managedFiles[dialect.name]) {
      const isLoaded = loader.texts.has(file) || loader.isTaken(dialect, file)
      if (!isLoaded && fs.existsSync(file)) loader.skip(file, "managed settings (name the file as a row's configPath)")
    }
  })

/** The variables that a hook names, and does not get. */
const scrubbedNames = ({ handler, label }: Hook, settings: SettingsService): Array<string> => {
  const { secretEnv, passEnv } = settings
  const named =
    handler.type === "http"
      ? handler.allowedEnvVars?.filter((name) => isHostSecret(name, settings))
      : label.match(/\w+/g)?.filter((name) => handler.type === "command" && isSecretVariable(name, secretEnv))
  return [...new Set(named)].filter((name) => Object.hasOwn(process.env, name) && !passEnv.hooks.includes(name))
}

export const describeUntrusted = (what: string): string =>
  `Skipped ${what}: the workspace is not trusted. Run \`bridle trust\`, or pass --trust-workspace.`

const untilTrusted = "Until then, no hook and no deny or ask rule from there applies."

const describeLeftOut = ({ unapplied, untrusted }: Loader): Array<string> => {
  const items = [...unapplied].map(([what, files]) => `${what} in ${[...files].join(", ")}`)
  return [
    ...(untrusted.length > 0 ? [`${describeUntrusted(untrusted.join(", "))} ${untilTrusted}`] : []),
    ...(items.length > 0 ? [`Found and not applied: ${items.join("; ")}.`] : [])
  ]
}

export const load = (
  plan: HookPlan,
  workspace: string,
  { taken, switches }: Neighbours
): Effect.Effect<Loaded, ConfigError, Settings | Permissions> =>
  Effect.gen(function* () {
    const settings = yield* Settings
    const permissions = yield* Permissions
    const loader = new Loader({ settings, workspace, taken, usualTimeoutMs: plan.defaultTimeoutMs ?? 600_000 })
    for (const given of plan.given) yield* loadGiven(loader, given)
    for (const name of new Set(plan.usual)) yield* loadUsual(loader, dialects[name])
    for (const root of plan.plugins.length === 0 ? [] : settings.pluginDirs) {
      const dialect = dialectOfPlugin(root, plan)
      if (plan.plugins.includes(dialect.name)) yield* loadPlugin(loader, dialect, root)
    }

    const isRule = (rule: string, file: string, field: string): Effect.Effect<boolean> =>
      permissions.validate({ deny: [rule] }).pipe(
        Effect.tapError(({ message }) => Effect.sync(() => loader.fault(file, field, message))),
        Effect.isSuccess
      )
    const switchedOn = [...switches, ...loader.switches].reduce(
      (hooks, apply) => hooks.flatMap((hook) => apply(hook, loader) ?? []),
      loader.hooks
    )
    const hooks = yield* Effect.filter(switchedOn, ({ handler, source, field }) =>
      handler.if === undefined ? Effect.succeed(true) : isRule(handler.if, source.file, `${field}.if`)
    )
    const rules = yield* Effect.filter(loader.rules, ({ rule, file, field }) => isRule(rule, file, field))
    const scrubbed = hooks.flatMap((hook) =>
      scrubbedNames(hook, settings).map(
        (name) =>
          `${placeOf(hook)}: "${oneLine(hook.label, 80)}" names ${name}, which hooks do not get ` +
          "because it looks secret. To pass it, list it under passEnv.hooks in the profile."
      )
    )
    return {
      hooks,
      rules,
      warnings: [...loader.warnings, ...scrubbed, ...describeLeftOut(loader)],
      texts: loader.texts,
      applied: loader.applied,
      switches: loader.switches,
      refused: [...loader.untrusted, ...loader.unreadable]
    }
  })
