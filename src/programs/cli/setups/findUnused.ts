/** Finds the parts of a Claude Code or Codex set-up that a run does not use. It reads files, and runs nothing. */
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { userFilesOf } from "../../../layers/plugins/instructions/gather.js"
import { mentionsIn } from "../../../layers/plugins/instructions/imports.js"
import { readDocument } from "../../../layers/shared/config/configDocument.js"
import { readConfigFile } from "../../../layers/shared/config/configFile.js"
import { isPluginLoaded, userFolderOf } from "../../../layers/shared/config/pluginFolder.js"
import { foldersUpToRoot } from "../../../layers/shared/config/setupFolders.js"
import { entriesOf, realPathOf, statOf } from "../../../layers/shared/files/fileTree.js"
import { asObject, stringsIn } from "../../../layers/shared/text/json.js"
import type { HookDialect } from "../../../services/HookRunner.js"
import { defaultLimits } from "../../../services/Limits.js"
import type { JsonObject } from "../../../services/Message.js"
import { resolvePath } from "../paths.js"
import type { Setup } from "../setup.js"
import { installedPlugin } from "./installedPlugins.js"

export interface Unused {
  readonly file: string
  readonly what: string
  /** The flag or the edit that would use it. Absent if Bridle has no counterpart. */
  readonly remedy?: string | undefined
  /** What to add to the profile. Only for the person's own files, since a profile holds in every workspace. */
  readonly takeOver?: { readonly key: ReadonlyArray<string>; readonly values: ReadonlyArray<string> } | undefined
  /** Loading the file's hooks reports this too, so the notice leaves it out if they were loaded. */
  readonly isOfHooks?: boolean | undefined
}

interface SearchScope {
  readonly setup: Setup
  readonly workspace: string
  readonly maxBytes: number
}

interface SetupFile {
  readonly program: HookDialect
  readonly file: string
  readonly isOwn: boolean
  /** For a settings file above the workspace, the folder to run in. Claude Code's are read only from the workspace. */
  readonly above?: string | undefined
}

const hasAny = (value: unknown): boolean => Object.keys(asObject(value)).length > 0

const configsOf = ({ setup: { userHome }, workspace }: SearchScope): Array<SetupFile> => {
  const [claude, codex] = [userFolderOf("claude-code", userHome), userFolderOf("codex", userHome)]
  const inCodex = (folder: string, isOwn: boolean): Array<SetupFile> =>
    ["hooks.json", "config.toml"].map((name) => ({ program: "codex", file: path.join(folder, name), isOwn }))
  const inFolder = (folder: string): Array<SetupFile> => [
    ...["settings.json", "settings.local.json"].map((name) => ({
      program: "claude-code" as const,
      file: path.join(folder, ".claude", name),
      isOwn: false,
      above: folder === workspace ? undefined : folder
    })),
    ...inCodex(path.join(folder, ".codex"), false)
  ]
  return [
    { program: "claude-code", file: path.join(claude, "settings.json"), isOwn: true },
    {
      program: "claude-code",
      file: path.join(process.env["CLAUDE_CONFIG_DIR"] ? claude : userHome, ".claude.json"),
      isOwn: true
    },
    ...inCodex(codex, true),
    ...foldersUpToRoot(workspace)
      .filter((folder) => folder !== realPathOf(userHome))
      .flatMap(inFolder)
  ]
}

const unusedIn = Effect.fnUntraced(function* (
  { program, file, isOwn, above }: SetupFile,
  content: JsonObject,
  { setup, workspace }: SearchScope
) {
  const found: Array<Unused> = []
  const add = (what: string, remedy: string | undefined, key: string, values: Array<string>, isOfHooks = true): void =>
    void found.push({
      file,
      what,
      remedy,
      isOfHooks,
      takeOver: isOwn && remedy ? { key: key.split("."), values } : undefined
    })

  const rules = (kind: string): Array<string> => stringsIn(asObject(content["permissions"])[kind])
  const { state: _state, ...events } = asObject(content["hooks"])
  const parts = [
    ...(hasAny(events) ? ["hooks"] : []),
    ...["deny", "ask"].filter((kind) => rules(kind).length > 0).map((kind) => `${kind} rules`)
  ]
  if (parts.length > 0 && (above !== undefined || !setup.hooks.includes(program))) {
    add(parts.join(", "), `--hooks ${program}${above ? ` --cwd ${above}` : ""}`, "hooks", [program])
  } else if (parts.length > 0 && !isOwn && !(yield* setup.trusts(workspace)))
    add(parts.join(", "), "bridle trust", "", [])

  const allowed = [...(setup.flags.allow ?? []), ...(setup.profile.values.rules?.allow ?? [])]
  const allow = rules("allow").filter((rule) => !allowed.includes(rule))
  if (allow.length > 0) add("allow rules", "--allow RULE", "rules.allow", allow)

  const project = asObject(asObject(content["projects"])[workspace])
  const hasServers = [content["mcpServers"], content["mcp_servers"], project["mcpServers"]].some(hasAny)
  if (hasServers && !setup.mcpConfig.map(realPathOf).includes(realPathOf(file))) {
    add("MCP servers", `--mcp-config ${file}`, "mcpConfig", [file], false)
  }

  const enabled = [
    ...Object.entries(asObject(content["enabledPlugins"])).filter(([, on]) => on),
    ...Object.entries(asObject(program === "codex" && content["plugins"])).filter(
      ([, one]) => asObject(one)["enabled"] !== false
    )
  ]
  for (const [id] of enabled.filter(([id]) => !isPluginLoaded(id, setup.pluginDirs))) {
    const obstacle = yield* Effect.match(installedPlugin(id, setup.userHome, workspace), {
      onSuccess: (folder) => (folder === undefined ? ", which is not installed" : ""),
      onFailure: ({ message }) => `, which cannot be looked up. ${message}`
    })
    add(`the plugin ${id}${obstacle}`, obstacle === "" ? `--plugin-dir ${id}` : undefined, "pluginDirs", [id])
  }
  return found
})

const unusedConfig = (config: SetupFile, place: SearchScope): Effect.Effect<Array<Unused>> =>
  // Claude Code's state file grows far past any file that a person writes.
  Effect.matchEffect(readDocument(config.file, Math.max(place.maxBytes, 64_000_000)), {
    onFailure: ({ problem }) =>
      Effect.succeed([{ file: config.file, what: `it cannot be read. ${problem}`, isOfHooks: true }]),
    onSuccess: (document) => unusedIn(config, document?.value ?? {}, place)
  })

/** Only the first of these instruction files that has text is used. Finds the others whose text is then lost. */
const passedOver = Effect.fnUntraced(function* (files: ReadonlyArray<string>, { setup, maxBytes }: SearchScope) {
  const present = files.filter((file) => statOf(file) !== undefined)
  if (present.length < 2) return []
  const texts = yield* Effect.forEach(present, (file) =>
    Effect.map(Effect.either(readConfigFile(file, maxBytes)), (text) => ({
      file,
      text: Either.getOrUndefined(text)?.trim() ?? ""
    }))
  )
  const [used, ...others] = texts.filter(({ text }) => text !== "")
  if (used === undefined) return []
  const imported = mentionsIn(used.text, used.file, setup.userHome).map(({ file }) => file)
  return others
    .filter(({ file, text }) => text !== used.text && !imported.includes(file) && !/^@\S*AGENTS\.md$/.test(text))
    .map(({ file }): Unused => ({
      file,
      what: "instructions",
      remedy: `add @${path.relative(path.dirname(used.file), file)} to ${used.file}`
    }))
})

/** The files and folders of Claude Code and Codex that no flag of Bridle's loads. */
const foreign = ({ setup: { userHome, pluginDirs }, workspace }: SearchScope): Array<Unused> => {
  const folders = foldersUpToRoot(workspace)
  const claude = [userFolderOf("claude-code", userHome), ...folders.map((folder) => path.join(folder, ".claude"))]
  const codex = [userFolderOf("codex", userHome), ...folders.map((folder) => path.join(folder, ".codex"))]
  const each = (parents: ReadonlyArray<string>, name: string, what: string, remedy?: string): Array<Unused> =>
    [...new Set(parents)]
      .map((parent) => path.join(parent, name))
      .filter((file) => statOf(file)?.isFile() || entriesOf(file).some((entry) => !entry.name.startsWith(".")))
      .map((file) => ({ file, what, remedy }))
  return [
    ...each([...claude, ...pluginDirs], "output-styles", "output styles"),
    ...each(pluginDirs, ".lsp.json", "language servers"),
    ...each(codex, "rules", "Codex's command rules", "write them as --allow, --ask and --deny rules"),
    ...each(codex, "prompts", "commands", "link it as .agents/commands"),
    ...each(codex, "skills", "skills", "link it as .agents/skills"),
    ...each(codex, "agents", "Codex's agents"),
    ...each([...folders, codex[0] ?? userHome], "AGENTS.override.md", "instructions", "import it from AGENTS.md"),
    ...each(folders.slice(1), ".mcp.json", "MCP servers").map((found) => ({
      ...found,
      remedy: `--mcp-config ${found.file}`
    }))
  ]
}

/** Everything that is unused, except the files in the profile's `ignoreUnused`. */
export const findUnused = (setup: Setup, workspace: string): Effect.Effect<Array<Unused>> =>
  Effect.gen(function* () {
    const { values } = setup.profile
    const place = { setup, workspace, maxBytes: values.limits?.configFileBytes ?? defaultLimits.configFileBytes }
    const groups = [
      userFilesOf(setup),
      ...foldersUpToRoot(workspace).map((folder) => ["AGENTS.md", "CLAUDE.md"].map((name) => path.join(folder, name)))
    ]
    const configs = configsOf(place).filter(({ file }) => statOf(file) !== undefined)
    const found = [
      ...(yield* Effect.forEach(configs, (config) => unusedConfig(config, place))).flat(),
      ...(yield* Effect.forEach(groups, (files) => passedOver(files, place))).flat(),
      ...foreign(place).filter(({ file }) => !setup.mcpConfig.includes(file) && !isLinkedAsOwn(file))
    ]
    const ignored = (values.ignoreUnused ?? []).map((given) => resolvePath(given, workspace))
    return found.filter(({ file }) => !ignored.includes(file))
  })

/** Whether `.agents` links to this folder, so that Bridle loads it anyway. */
const isLinkedAsOwn = (file: string): boolean =>
  ["skills", "commands"].some((name) => realPathOf(path.join(file, "../../.agents", name)) === realPathOf(file))

export const describeUnused = ({ file, what, remedy }: Unused): string =>
  `${file}: ${what}${remedy === undefined ? "" : ` (${remedy})`}`
