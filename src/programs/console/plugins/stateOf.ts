import type { PluginInfo } from "../../../services/DynamicPlugin.js"
import type { Tone } from "../ui/parts.js"

const states: Readonly<Record<PluginInfo["state"], readonly [Tone, string]>> = {
  defined: ["plain", "not run yet"],
  "awaiting-approval": ["warn", "needs approval"],
  "client-pending": ["busy", "starting"],
  running: ["good", "running"],
  waiting: ["warn", "waiting for a service"],
  stopped: ["plain", "stopped"],
  failed: ["bad", "failed"]
}

export const stateOf = ({ state, activeRun }: PluginInfo): readonly [Tone, string] =>
  state === "running" && (activeRun?.host.lastError ?? activeRun?.client.renderFailure) !== undefined
    ? ["bad", "running, with errors"]
    : states[state]
