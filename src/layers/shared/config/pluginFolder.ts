/** Where Claude Code and Codex keep things. A plugin's hooks, servers and skills must all agree on these. */
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { ConfigError } from "../../../services/ConfigError.js"
import type { HookDialect } from "../../../services/HookRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import { readConfigFile } from "./configFile.js"
import { asString } from "../text/json.js"
import { type JsonFile, parseJsonFile } from "./jsonFile.js"

const layouts = {
  "claude-code": { folder: ".claude", movedBy: "CLAUDE_CONFIG_DIR", dataSuffix: "-inline" },
  codex: { folder: ".codex", movedBy: "CODEX_HOME", dataSuffix: "" }
} as const

/** The program's own folder in a person's home. */
export const userFolderOf = (program: HookDialect, userHome: string): string =>
  path.resolve(process.env[layouts[program].movedBy] || path.join(userHome, layouts[program].folder))

export const manifestPathOf = (program: HookDialect, root: string): string =>
  path.join(root, `${layouts[program].folder}-plugin`, "plugin.json")

export const pluginNameOf = (root: string, manifest: JsonObject | undefined): string =>
  asString(manifest?.["name"])?.trim() || path.basename(root)

export const dataFolderOf = (program: HookDialect, userHome: string, plugin: string): string =>
  path.join(
    userFolderOf(program, userHome),
    "plugins/data",
    plugin.replace(/[^\w-]/g, "-") + layouts[program].dataSuffix
  )

export interface Manifest extends JsonFile {
  readonly program: HookDialect
  readonly file: string
  readonly text: string
}

/** Reads a plugin's manifest. If it has both Claude Code's and Codex's, Claude Code's is used. */
export const readManifest = (root: string, maxBytes: number): Effect.Effect<Manifest | undefined, ConfigError> =>
  Effect.gen(function* () {
    for (const program of ["claude-code", "codex"] as const) {
      const file = manifestPathOf(program, root)
      const text = yield* readConfigFile(file, maxBytes)
      if (text !== undefined) return { ...(yield* parseJsonFile(file, text)), program, file, text }
    }
    return undefined
  })

/** Whether one of the folders is the plugin `NAME@MARKETPLACE`: a checkout of that name, or a version in a cache. */
export const isPluginLoaded = (id: string, pluginDirs: ReadonlyArray<string>): boolean =>
  pluginDirs.some((folder) =>
    folder
      .split(path.sep)
      .slice(-2)
      .includes(id.split("@")[0] ?? id)
  )
