import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import type { Settings } from "../../../services/Settings.js"
import { WebSearch } from "../../../services/Web.js"
import { countOr } from "../../shared/config/countOr.js"
import { makeFetchTool } from "./fetchTool.js"
import { makeSearchTool } from "./searchTool.js"

export { brave, exa, type ProviderConfig, type SearchPlugin, searxng } from "./searchProviders.js"

const on = Schema.optionalWith(Schema.Boolean, { default: () => true })

const Config = Schema.Struct({
  fetch: on,
  /** For the download and its conversion together. */
  fetchTimeoutMs: countOr(30_000),
  /** The limit for one part of a page. The host's `limits.toolResultBytes` applies too. */
  fetchMaxOutputChars: countOr(200_000),
  maxResponseBytes: countOr(10_000_000),
  search: on,
  searchMaxResults: countOr(8),
  searchMaxQueries: countOr(4),
  searchTimeoutMs: countOr(30_000)
})

const register = Effect.fnUntraced(function* (config: typeof Config.Type) {
  const registry = yield* Registry
  const provider = Option.getOrUndefined(yield* Effect.serviceOption(WebSearch))
  if (config.fetch) yield* registry.tool(makeFetchTool(config), { fallback: true })
  if (config.search && provider) yield* registry.tool(makeSearchTool(provider, config), { fallback: true })
})

/** The `tool-web` row: `web_fetch`, and `web_search` if there is a `WebSearch`. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Settings> = Plugin.make({
  name: "tool-web",
  config: Config,
  standing: (config) => Layer.scopedDiscard(register(config))
})
