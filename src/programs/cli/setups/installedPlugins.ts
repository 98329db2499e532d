/** Where Claude Code and Codex keep a plugin that they have installed. The folder changes with each update. */
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { readDocument } from "../../../layers/shared/config/configDocument.js"
import { userFolderOf } from "../../../layers/shared/config/pluginFolder.js"
import { entriesOf, statOf } from "../../../layers/shared/files/fileTree.js"
import { asObject, objectsIn, stringsIn } from "../../../layers/shared/text/json.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { defaultLimits } from "../../../services/Limits.js"
import { existingFolder } from "../paths.js"

const isPluginId = (text: string): boolean => /^\w[\w.-]*@\w[\w.-]*$/.test(text)

/** `id` is `NAME@MARKETPLACE`. Fails if Claude Code's list cannot be read and Codex does not have the plugin. */
export const installedPlugin = (
  id: string,
  userHome: string,
  workspace: string
): Effect.Effect<string | undefined, ConfigError> =>
  Effect.gen(function* () {
    if (!isPluginId(id)) return undefined
    const record = path.join(userFolderOf("claude-code", userHome), "plugins", "installed_plugins.json")
    const list = yield* Effect.either(readDocument(record, defaultLimits.configFileBytes))
    const installs = objectsIn([asObject(Either.getOrUndefined(list)?.value["plugins"])[id]].flat())
    const preferred = [workspace, undefined].flatMap((project) =>
      installs.filter((each) => each["projectPath"] === project)
    )

    const cache = path.join(userFolderOf("codex", userHome), "plugins", "cache", ...id.split("@").reverse())
    const versions = entriesOf(cache)
      .map(({ name }) => path.join(cache, name))
      .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
    const folders = [...stringsIn([...preferred, ...installs].map((each) => each["installPath"])), ...versions]
    const found = folders.find((folder) => statOf(folder)?.isDirectory())
    return found === undefined && Either.isLeft(list) ? yield* list.left : found
  })

/** Resolves `given` as a folder, or failing that as an installed plugin's `NAME@MARKETPLACE`. Errors name `field`. */
export const pluginFolder = (
  given: string,
  field: string,
  { userHome, workspace }: { readonly userHome: string; readonly workspace: string }
): Effect.Effect<string, ConfigError> =>
  Effect.catchAll(existingFolder(given, field), (error) => {
    // A value from the profile has been made an absolute path, so the id is its last part.
    const id = path.basename(given)
    if (!isPluginId(id)) return error
    return Effect.flatMap(installedPlugin(id, userHome, workspace), (folder) =>
      folder === undefined
        ? new ConfigError({
            field,
            problem: `${id} is not a folder, or a plugin that Claude Code or Codex has installed.`
          })
        : existingFolder(folder, field)
    )
  })
