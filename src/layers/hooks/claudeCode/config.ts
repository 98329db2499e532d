import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { isSecretVariable } from "../../shared/process/childEnvironment.js"
import { asList, asObject, asString, toText } from "../../shared/text/json.js"
import { dataFolderOf, isPluginLoaded, pluginNameOf, userFolderOf } from "../../shared/config/pluginFolder.js"
import type { Loader, SettingsFile, LoadingDialect } from "../config/Loader.js"
import { exactOrRegex } from "../config/matchers.js"
import type { Dialect, Hook, HookSource } from "../protocol.js"

const userFolder = ({ options: { settings } }: Loader): string | undefined =>
  settings.userHome && userFolderOf("claude-code", settings.userHome)

const addRules = (loader: Loader, { file, content }: SettingsFile): void => {
  const permissions = asObject(content["permissions"])
  for (const kind of ["deny", "ask"] as const) {
    const field = `permissions.${kind}`
    const rules = permissions[kind] ?? []
    if (!Array.isArray(rules)) loader.fault(file, field, "must be a list of rules")
    for (const [index, rule] of asList(rules).entries()) {
      if (typeof rule === "string") loader.rules.push({ kind, rule, file, field: `${field}[${index}]` })
      else loader.fault(file, `${field}[${index}]`, 'must be a rule, such as "Bash(git push:*)"')
    }
  }
  const allowed: ReadonlyArray<unknown> = loader.options.settings.permissions.rules?.allow ?? []
  if (asList(permissions["allow"]).some((rule) => !allowed.includes(rule))) loader.skip(file, "allow rules")
  for (const key of Object.keys(permissions)) {
    if (!["allow", "ask", "deny"].includes(key)) loader.skip(file, `permissions.${key}`)
  }
}

/** The strings in every file's list of that name, or `undefined` if no file has one. */
const joinedList = (files: ReadonlyArray<SettingsFile>, key: string): Array<string> | undefined => {
  const lists = files.map(({ content }) => content[key]).filter(Predicate.isNotNullable)
  return lists.length === 0 ? undefined : lists.flat().filter(Predicate.isString)
}

const fitsWildcard = (pattern: string, text: string): boolean =>
  new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`).test(text)

const addSwitches = (loader: Loader, files: ReadonlyArray<SettingsFile>): void => {
  const last = files.findLast(({ content }) => typeof content["disableAllHooks"] === "boolean")
  const disabledBy = last?.content["disableAllHooks"] ? last.file : undefined
  const urls = joinedList(files, "allowedHttpHookUrls")
  const variables = joinedList(files, "httpHookAllowedEnvVars")

  loader.switches.push((hook, report): Hook | undefined => {
    const { dialect, handler, source } = hook
    if (dialect.name !== "claude-code") return hook
    if (disabledBy !== undefined) return void report.skip(disabledBy, "every hook, because of disableAllHooks")
    if (handler.type !== "http") return hook
    if (urls?.some((pattern) => fitsWildcard(pattern, handler.url)) === false) {
      return void report.fault(source.file, `${hook.field}.url`, "is not among allowedHttpHookUrls")
    }
    const allowedEnvVars = handler.allowedEnvVars?.filter((name) => variables?.includes(name) ?? true)
    return { ...hook, handler: { ...handler, allowedEnvVars } }
  })
}

/** The settings' own `env`, less its secrets. */
const environmentOf = (loader: Loader, files: ReadonlyArray<SettingsFile>): HookSource["env"] => {
  const { passEnv, secretEnv } = loader.options.settings
  const env = new Map<string, string>()
  for (const { file, content } of files) {
    for (const [name, value] of Object.entries(asObject(content["env"]))) {
      if (passEnv.hooks.includes(name) || !isSecretVariable(name, secretEnv)) env.set(name, toText(value))
      else loader.skip(file, `env.${name} (it looks secret; see passEnv.hooks)`)
    }
  }
  return Object.fromEntries(env)
}

const addSettings = (
  dialect: Dialect,
  loader: Loader,
  files: ReadonlyArray<SettingsFile>,
  source: Omit<HookSource, "file">
): void => {
  const env = { ...environmentOf(loader, files), ...source.env }
  addSwitches(loader, files)
  for (const { file, content } of files.filter(({ file }) => !loader.isTaken(dialect, file))) {
    loader.add(dialect, { ...source, file, env }, content)
    addRules(loader, { file, content })
    const enabled = Object.entries(asObject(content["enabledPlugins"])).flatMap(([name, on]) =>
      on && !isPluginLoaded(name, loader.options.settings.pluginDirs) ? [name] : []
    )
    if (enabled.length > 0) loader.skip(file, `enabled plugins (${enabled.join(", ")}; load one with --plugin-dir)`)
  }
}

const loadUsual = (dialect: Dialect, loader: Loader): Effect.Effect<void> =>
  Effect.gen(function* () {
    const user = userFolder(loader)
    const local = ["settings.json", "settings.local.json"].map((name) =>
      path.join(loader.options.workspace, ".claude", name)
    )
    const files = [
      ...(yield* loader.read(user === undefined ? [] : [path.join(user, "settings.json")])),
      ...(yield* loader.readTrusted(local))
    ]
    addSettings(dialect, loader, files, { kind: "settings", env: {} })
  })

/** A plugin's options: its manifest's defaults, then what the user's settings say. */
const pluginSource: LoadingDialect["pluginSource"] = (loader, root, manifest) =>
  Effect.gen(function* () {
    const name = pluginNameOf(root, manifest)
    const user = userFolder(loader)
    const declared = Object.entries(asObject(manifest["userConfig"]))
    const settings =
      user === undefined || declared.length === 0
        ? undefined
        : yield* Effect.orElseSucceed(loader.peek(path.join(user, "settings.json")), () => undefined)
    const chosen = Object.entries(asObject(settings?.["pluginConfigs"]))
      .filter(([id]) => id.split("@")[0] === name)
      .flatMap(([, config]) => Object.entries(asObject(asObject(config)["options"])))
    const options = [...declared.map(([key, option]) => [key, asObject(option)["default"]] as const), ...chosen]
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [key, asString(value) ?? JSON.stringify(value)] as const)

    const { userHome } = loader.options.settings
    const dataDir = userHome && dataFolderOf("claude-code", userHome, name)
    return {
      kind: "plugin",
      root,
      dataDir,
      env: {
        CLAUDE_PLUGIN_ROOT: root,
        ...(dataDir !== undefined && { CLAUDE_PLUGIN_DATA: dataDir }),
        ...Object.fromEntries(
          options.map(([key, value]) => [`CLAUDE_PLUGIN_OPTION_${key.replace(/\W/g, "_").toUpperCase()}`, value])
        )
      },
      placeholders: Object.fromEntries(options.map(([key, value]) => [`user_config.${key}`, value]))
    }
  })

const matcher: Dialect["matcher"] = (pattern, event) =>
  exactOrRegex(pattern, event === "StopFailure" ? /^[\w|]+$/ : /^[\w|, -]+$/, () =>
    Either.try(() => new RegExp(pattern))
  )

const judgedEvents = /ToolUse|PostToolBatch|PermissionRequest|UserPrompt|^(Subagent)?Stop$/

const refusesType: Dialect["refusesType"] = (type, event) =>
  (type === "prompt" && !judgedEvents.test(event)) || (type === "http" && event === "SessionStart")
    ? `Claude Code runs no "${type}" handler on ${event}`
    : undefined

const timeoutMs: Dialect["timeoutMs"] = ({ type, timeout, timeoutSec }, event, usualMs) => {
  const seconds = timeout ?? timeoutSec
  if (event === "SessionEnd") return Math.min(seconds ?? 1.5, 60) * 1000
  if (seconds !== undefined) return seconds * 1000
  // A short limit, since whoever interrupts a turn is waiting for it to end.
  if (event === "Interrupt") return Math.min(usualMs, 5_000)
  return type === "prompt" || event === "UserPromptSubmit" ? Math.min(usualMs, 30_000) : usualMs
}

export const config = { loadUsual, addSettings, pluginSource, matcher, refusesType, timeoutMs }
