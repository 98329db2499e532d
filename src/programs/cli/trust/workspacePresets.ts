import * as Effect from "effect/Effect"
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
