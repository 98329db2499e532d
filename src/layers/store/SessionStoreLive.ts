import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as JsonlStore from "./JsonlStore.js"
import * as MemoryStore from "./MemoryStore.js"
import type { SessionStore } from "../../services/SessionStore.js"
import { Settings } from "../../services/Settings.js"

/** Files under the host's `home`, or memory if it has none. */
export const layer: Layer.Layer<SessionStore, never, Settings> = Layer.unwrapEffect(
  Effect.map(Settings, ({ home, maxClosedSessions }) =>
    home === undefined ? MemoryStore.layerCapped(maxClosedSessions) : JsonlStore.layer(home)
  )
)
