import { type ReactNode, use } from "react"
import type { ItemOf } from "../../../layers/shared/view/items.js"
import { Icon } from "../ui/Icon.js"
import { Badge, type Tone } from "../ui/parts.js"
import { stateOf } from "./stateOf.js"
import { SessionPluginsContext } from "./useSessionPlugins.js"

/** The card of a run that has a client half. */
export const RunCard = ({ item: { request, outcome } }: { readonly item: ItemOf<"plugin-run"> }): ReactNode => {
  const { pluginRunId, pluginId, packageId, name, agentId } = request
  const all = use(SessionPluginsContext)
  // A fork's log holds its parent's runs, which are not its own.
  const own = all?.sessionId === agentId ? all : undefined
  const plugin = own?.plugins.find((candidate) => candidate.pluginId === pluginId)
  const half = own?.clientHalves.find((candidate) => candidate.pluginRunId === pluginRunId && !candidate.pending)

  const status = (): readonly [Tone, string] => {
    if (half && plugin) return stateOf(plugin)
    if (plugin?.pendingRun?.pluginRunId === pluginRunId) {
      return plugin.pendingRun.status === "awaiting-approval" ? ["warn", "needs approval"] : ["busy", "starting"]
    }
    if (outcome === "rejected" || outcome === "failed") return ["bad", outcome]
    if (outcome === "cancelled") return ["plain", outcome]
    return plugin?.failure?.pluginRunId === pluginRunId ? ["bad", "failed"] : ["plain", "not running"]
  }
  const [tone, word] = status()

  return (
    <div className="tool">
      <div className="tool-head">
        <Icon name="plug" />
        <strong>{name}</strong>
        <span className="gist">{packageId}</span>
        {plugin && <a href="#/plugins">Manage</a>}
        <Badge tone={tone}>{word}</Badge>
      </div>
    </div>
  )
}
