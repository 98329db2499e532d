import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Plugin from "./Plugin.js"

export interface PluginCatalogService {
  /** By the name that a row gives, without dsh's prefix. Each is imported on first use. */
  readonly builtIns: ReadonlyMap<string, Effect.Effect<Plugin.Any>>
}

/** The plugins that a YAML row can name with no package or path. */
export class PluginCatalog extends Context.Tag("bridle/host/PluginCatalog")<PluginCatalog, PluginCatalogService>() {}
