import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import type { McpPolicy, McpSupervisor } from "../../services/McpSupervisor.js"
import type { Settings } from "../../services/Settings.js"
import * as FakeMcpConnector from "./FakeMcpConnector.js"
import * as McpSupervisorLive from "./supervisor/McpSupervisorLive.js"

export interface FakeMcpSupervisor extends Omit<FakeMcpConnector.FakeMcpConnector, "layer"> {
  readonly layer: Layer.Layer<McpSupervisor, never, Settings>
}

/** The live supervisor over servers in memory. Unless `policy` has a backoff, a lost server is given up at once. */
export const make = (
  servers: Readonly<Record<string, FakeMcpConnector.Server>> = {},
  policy: Partial<McpPolicy> = {}
): FakeMcpSupervisor => {
  const connector = FakeMcpConnector.make(servers)
  return {
    ...connector,
    layer: Layer.provide(McpSupervisorLive.layer({ backoff: Schedule.stop, ...policy }), connector.layer),
    get connected() {
      return connector.connected
    }
  }
}
