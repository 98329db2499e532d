import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as JsonlStore from "./JsonlStore.js"
import * as MemoryStore from "./MemoryStore.js"
import type { SessionStore } from "../../services/SessionStore.js"
import { Settings, type SettingsService } from "../../services/Settings.js"

/** Files under the host's `home`, or memory if it has none. */
export const layerFor = ({ home, maxClosedSessions }: SettingsService): Layer.Layer<SessionStore> =>
  home === undefined ? MemoryStore.layerCapped(maxClosedSessions) : JsonlStore.layer(home)

export const layer: Layer.Layer<SessionStore, never, Settings> = Layer.unwrapEffect(Effect.map(Settings, layerFor))
