import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { type PresetFolder, readPresetFolder } from "../../../layers/presets/presetFolder.js"
import { foldersIn, withShipped } from "../../../layers/presets/roots.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { Limits } from "../../../services/Limits.js"
import { PluginCatalog } from "../../../services/PluginCatalog.js"
import * as Catalog from "../../host/catalog.js"

/** Read as the loader reads them, so that the modules which they import from elsewhere are known too. */
export const presetsIn = (root: string, limits: Limits): Effect.Effect<ReadonlyArray<PresetFolder>, ConfigError> =>
  Effect.gen(function* () {
    const library = { roots: withShipped([root]), reserved: [], catalog: yield* PluginCatalog, limits }
    const folders = yield* Effect.mapError(
      foldersIn(root),
      ({ problems }) => new ConfigError({ problem: problems.join(" ") })
    )
    return yield* Effect.forEach(folders.sort(), (folder) => readPresetFolder(library, folder))
  }).pipe(Effect.provide(Catalog.layer))

/** Where the hooks and MCP files that its rows name may be: beside the row, or in the workspace. */
export const filesNamedBy = ({ rows }: PresetFolder, workspace: string): Array<string> => {
  const files = rows.flatMap(({ config, directory = workspace }) =>
    (Predicate.isRecord(config) ? [config["configPath"], config["files"]].flat() : [])
      .filter(Predicate.isString)
      .flatMap((file) => [path.resolve(directory, file), path.resolve(workspace, file)])
  )
  return [...new Set(files)]
}
