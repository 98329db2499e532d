import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Plugin from "../../services/Plugin.js"
import { PluginCatalog } from "../../services/PluginCatalog.js"

const builtIns: Readonly<Record<string, () => Promise<{ readonly plugin: Plugin.Any }>>> = {
  "tool-ask-user": () => import("../../layers/questions/AskUser.js"),
  persona: () => import("../../layers/persona/Persona.js")
}

export const layer: Layer.Layer<PluginCatalog> = Layer.sync(PluginCatalog, () => ({
  builtIns: new Map(
    Object.entries(builtIns).map(([name, load]) => [name, Effect.map(Effect.promise(load), ({ plugin }) => plugin)])
  )
}))
