import * as Effect from "effect/Effect"
import { createContext } from "react"
import type { Output } from "../../../services/SessionOperations.js"
import { useServer } from "../state/connection.js"
import { type Resource, useResource } from "../state/requests.js"

export type PluginsOfSession = Output<"plugins"> & { readonly sessionId: string }

/** The dynamic plugins of the session that is on the screen. */
export const SessionPluginsContext = createContext<PluginsOfSession | undefined>(undefined)

export const useSessionPlugins = (sessionId: string): Resource<PluginsOfSession> => {
  const revision = useServer().overview.live.find(({ id }) => id === sessionId)?.pluginsRevision
  const none = { plugins: [], clientHalves: [] }
  return useResource(
    (api) =>
      Effect.map(
        revision === undefined ? Effect.succeed(none) : api.plugins.list({ path: { id: sessionId } }),
        (found) => ({
          ...found,
          sessionId
        })
      ),
    { revision }
  )
}
