import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SessionStore } from "../../services/SessionStore.js"
import { Settings } from "../../services/Settings.js"
import * as MemoryStore from "./MemoryStore.js"

const jsonlStore = Effect.promise(() => import("./JsonlStore.js"))

/** Files under the host's `home`, or memory if it has none. */
export const layer: Layer.Layer<SessionStore, never, Settings> = Layer.unwrapEffect(
  Effect.flatMap(Settings, ({ home, maxClosedSessions }) =>
    home === undefined
      ? Effect.succeed(MemoryStore.layerCapped(maxClosedSessions))
      : Effect.map(jsonlStore, ({ layer }) => layer(home))
  )
)
