import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { asObject } from "../../shared/text/json.js"
import { dataFolderOf, isPluginLoaded, pluginNameOf, userFolderOf } from "../../shared/config/pluginFolder.js"
import type { Loader, SettingsFile, LoadingDialect } from "../config/Loader.js"
import { exactOrRegex } from "../config/matchers.js"
import type { Dialect, Hook, HookSource } from "../protocol.js"

const userFolder = ({ options: { settings } }: Loader): string | undefined =>
  settings.userHome && userFolderOf("codex", settings.userHome)

/** From the repository's root down to the workspace. Outside a repository, the workspace alone. */
const projectFolders = (workspace: string): Array<string> => {
  const folders = [workspace]
  for (let folder = workspace; !fs.existsSync(path.join(folder, ".git")); folders.unshift(folder)) {
    if (path.dirname(folder) === folder) return [workspace]
    folder = path.dirname(folder)
  }
  return folders
}

/** How `hooks.state` names a hook. */
const stateKey = ({ source, event, position }: Hook): string =>
  [source.file, event.replace(/\B[A-Z]/g, "_$&").toLowerCase(), ...position].join(":")

const addSwitches = (loader: Loader, files: ReadonlyArray<SettingsFile>): void => {
  const featureIn = ({ content }: SettingsFile): unknown =>
    asObject(content["features"])["hooks"] ?? asObject(content["features"])["codex_hooks"]
  const last = files.findLast((file) => featureIn(file) !== undefined)
  const stateIn = ({ content }: SettingsFile, hook: Hook): unknown =>
    asObject(asObject(asObject(content["hooks"])["state"])[stateKey(hook)])["enabled"]

  loader.switches.push((hook, report) => {
    if (hook.dialect.name !== "codex") return hook
    if (last && featureIn(last) === false) return void report.skip(last.file, "every hook, because of features.hooks")
    const state = files.findLast((file) => stateIn(file, hook) !== undefined)
    if (state && stateIn(state, hook) === false) return void report.skip(state.file, "hooks disabled by hooks.state")
    return hook
  })
}

const addSettings = (
  dialect: Dialect,
  loader: Loader,
  files: ReadonlyArray<SettingsFile>,
  source: Omit<HookSource, "file">
): void => {
  addSwitches(loader, files)
  for (const { file, content } of files.filter(({ file }) => !loader.isTaken(dialect, file))) {
    if (file.endsWith(".toml")) {
      const { state, ...events } = asObject(content["hooks"])
      loader.add(dialect, { ...source, file }, { hooks: state === undefined ? content["hooks"] : events })
      const enabled = Object.entries(asObject(content["plugins"])).filter(
        ([id, one]) => asObject(one)["enabled"] !== false && !isPluginLoaded(id, loader.options.settings.pluginDirs)
      )
      const names = enabled.map(([name]) => name).join(", ")
      if (names !== "") loader.skip(file, `enabled plugins (${names}; load one with --plugin-dir)`)
      continue
    }
    loader.add(dialect, { ...source, file }, content)
    for (const key of Object.keys(content)) {
      if (!/^(hooks|description|\$schema|[A-Z]\w+)$/.test(key)) loader.skip(file, `the key "${key}"`)
    }
  }
}

const filesIn = (folder: string): Array<string> => [path.join(folder, "hooks.json"), path.join(folder, "config.toml")]

const loadUsual = (dialect: Dialect, loader: Loader): Effect.Effect<void> =>
  Effect.gen(function* () {
    const user = userFolder(loader)
    const local = projectFolders(loader.options.workspace).flatMap((folder) => filesIn(path.join(folder, ".codex")))
    const files = [
      ...(yield* loader.read(user === undefined ? [] : filesIn(user))),
      ...(yield* loader.readTrusted(local))
    ]
    addSettings(dialect, loader, files, { kind: "settings", env: {} })
  })

const pluginSource: LoadingDialect["pluginSource"] = (loader, root, manifest) =>
  Effect.sync(() => {
    const { userHome } = loader.options.settings
    const dataDir = userHome && dataFolderOf("codex", userHome, pluginNameOf(root, manifest))
    const data = dataDir !== undefined && { PLUGIN_DATA: dataDir, CLAUDE_PLUGIN_DATA: dataDir }
    return { kind: "plugin", root, dataDir, env: { PLUGIN_ROOT: root, CLAUDE_PLUGIN_ROOT: root, ...data } }
  })

/** Codex's regular expressions are Rust's. */
const compile = (pattern: string): Either.Either<RegExp, unknown> => {
  if (/\(\?<?[=!]|\\[1-9]/.test(pattern.replaceAll("\\\\", "").replaceAll("\\(", ""))) {
    return Either.left("Codex's regular expressions have no look-around or backreferences")
  }
  const [, flags = "", rest = pattern] = /^\^?\(\?([ims]+)\)([^]*)$/.exec(pattern) ?? []
  const source = (flags !== "" && pattern.startsWith("^") ? `^${rest}` : rest)
    .replaceAll("(?P<", "(?<")
    .replace(/\\./g, (escape) => ({ "\\A": "^", "\\z": "$" })[escape] ?? escape)
  return Either.try(() => new RegExp(source, flags))
}

const matcher: Dialect["matcher"] = (pattern) => exactOrRegex(pattern, /^[\w|]+$/, () => compile(pattern))

const refusesType: Dialect["refusesType"] = (type, event) => {
  if (type === "http" || type === "prompt") return `Codex runs no "${type}" handler`
  return type === "mcp_tool" && event === "SessionEnd" ? 'Codex runs no "mcp_tool" handler on SessionEnd' : undefined
}

const timeoutMs: Dialect["timeoutMs"] = ({ timeout, timeoutSec }, event, usualMs) => {
  const seconds = timeout ?? timeoutSec
  if (event === "SessionEnd" || event === "Interrupt") return Math.min(seconds ?? 1, 3) * 1000
  return seconds === undefined ? usualMs : seconds * 1000
}

export const config = { loadUsual, addSettings, pluginSource, matcher, refusesType, timeoutMs }
