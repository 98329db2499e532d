import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { McpConnector } from "../../services/McpConnector.js"
import { type McpPolicy, McpSupervisor } from "../../services/McpSupervisor.js"
import type { Settings } from "../../services/Settings.js"
import type { Shell } from "../../services/Shell.js"
import { onFirstUse } from "../shared/effect/onFirstUse.js"

/** stdio and Streamable HTTP. The SDK is imported when the first server connects. */
export const connectorLayer: Layer.Layer<McpConnector, never, Settings | Shell> = onFirstUse(
  McpConnector,
  async () => (await import("./connector/McpConnectorLive.js")).layer,
  (connector) => ({
    connect: (options) => Effect.flatMap(connector, ({ connect }) => connect(options)),
    login: (target, visit) => Effect.flatMap(connector, ({ login }) => login(target, visit)),
    logout: (target) => Effect.flatMap(connector, ({ logout }) => logout(target))
  })
)

/** `policy` replaces the defaults for every server that has none of its own. */
export const supervisorLayer = (
  policy?: Partial<McpPolicy>
): Layer.Layer<McpSupervisor, never, McpConnector | Settings> =>
  onFirstUse(
    McpSupervisor,
    async () => (await import("./supervisor/McpSupervisorLive.js")).layer(policy),
    (supervisor) => ({
      supervise: (options) => Effect.flatMap(supervisor, ({ supervise }) => supervise(options)),
      servers: Effect.flatMap(supervisor, ({ servers }) => servers),
      changes: Stream.unwrap(Effect.map(supervisor, ({ changes }) => changes))
    })
  )
