import { type ReactNode, useState } from "react"
import type { McpServerStatus } from "../../../services/SessionOperations.js"
import { count } from "../../cli/render/describe.js"
import { restoreFocus, sessionLink } from "../state/browser.js"
import { useServer } from "../state/connection.js"
import { useAction } from "../state/requests.js"
import { Ago, Badge, Empty, folderName, Page, type Tone, Trouble } from "../ui/parts.js"
import { Code } from "../ui/text.js"

const tones: Readonly<Record<McpServerStatus["state"]["_tag"], Tone>> = {
  Connecting: "busy",
  Connected: "good",
  Reconnecting: "warn",
  Failed: "bad",
  Closed: "plain"
}

const ServerCard = ({ server }: { readonly server: McpServerStatus }): ReactNode => {
  const { id, name, transport, state, tools, preset, workspace, sessionId, source, revision } = server
  const { run, busy, problem } = useAction()
  const [warned, setWarned] = useState(false)
  const isWarning = warned && state._tag === "Connected"
  const reconnect = (): void => {
    setWarned(false)
    run((api) => api.mcp.reconnect({ path: { key: id } }))
  }
  return (
    <section className="card" aria-label={name}>
      <header>
        <h2>{name}</h2>
        <Badge tone={tones[state._tag]}>{state._tag.toLowerCase()}</Badge>
        <span className="spacer" />
        {isWarning && <button onClick={() => (reconnect(), restoreFocus())}>Reconnect anyway</button>}
        {/* Reconnect and Cancel are one button, so that it keeps the focus. */}
        <button disabled={busy} onClick={state._tag === "Connected" ? () => setWarned(!warned) : reconnect}>
          {isWarning ? "Cancel" : "Reconnect"}
        </button>
      </header>
      {isWarning && (
        <p role="alert">
          This server is connected. Reconnecting cuts any call that is running on it, in every session.
        </p>
      )}
      <p className="facts">
        <span>{transport}</span>
        {revision && <span>protocol {revision}</span>}
        <span>{count(tools, "tool")}</span>
        {preset && <span>preset {preset}</span>}
        {workspace && <span title={workspace}>{folderName(workspace)}</span>}
        {sessionId && (
          <span>
            <a href={sessionLink(sessionId)}>one session’s own</a>
          </span>
        )}
        {state._tag === "Reconnecting" && <span>attempt {state.attempt}</span>}
        {state._tag === "Connected" && (
          <span>
            connected <Ago time={state.since} />
          </span>
        )}
      </p>
      {source && <p className="muted">From {source}</p>}
      {"error" in state && <Code text={state.error} />}
      {state._tag === "Failed" && (
        <p className="muted">
          {state.needsLogin ? (
            <>
              Run <code>bridle mcp login {name}</code> on the server
            </>
          ) : (
            "Fix the cause above"
          )}
          , then reconnect.{!state.needsLogin && " Its config is read again."}
        </p>
      )}
      <Trouble problem={problem} />
    </section>
  )
}

export const McpScreen = (): ReactNode => {
  const { mcpServers } = useServer().overview
  return (
    <Page title="MCP servers">
      {mcpServers.length === 0 && (
        <Empty icon="server" title="No MCP server is running">
          Servers start with the first session that uses them. Add some with <code>--mcp-config FILE</code> or in a
          preset; <code>bridle mcp list</code> shows what would load.
        </Empty>
      )}
      {mcpServers.map((server) => (
        <ServerCard key={server.id} server={server} />
      ))}
    </Page>
  )
}
