import { type ReactNode, use } from "react"
import { ClientFrame } from "./ClientFrame.js"
import { SessionPluginsContext } from "./useSessionPlugins.js"

/** The `tool.view.cordis` slot of each running plugin. It is above the transcript, so that it never scrolls away. */
export const Interfaces = (): ReactNode => {
  const { sessionId = "", clientHalves = [] } = use(SessionPluginsContext) ?? {}
  const running = clientHalves.filter(({ pending }) => !pending)
  return (
    running.length > 0 && (
      <details className="interfaces" open>
        <summary>Running: {running.map(({ name }) => name).join(", ")}</summary>
        <div className="column">
          {running.map((half) => (
            <ClientFrame key={half.pluginRunId} sessionId={sessionId} half={half} slot="tool.view.cordis" />
          ))}
        </div>
      </details>
    )
  )
}
