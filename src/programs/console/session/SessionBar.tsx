import { type ReactNode, useRef, useState } from "react"
import { describeUsage, grouped } from "../../../layers/shared/text/describeUsage.js"
import type { ViewState } from "../../../layers/shared/view/state.js"
import { go, sessionLink } from "../state/browser.js"
import { useConnection } from "../state/connection.js"
import { useAction, useResource } from "../state/requests.js"
import { Badge, folderName, Trouble } from "../ui/parts.js"
import { draftOf } from "./drafts.js"
import { SessionSettings } from "./SessionSettings.js"

const ContextMeter = ({ state: { header, model, contextTokens } }: { readonly state: ViewState }): ReactNode => {
  const { value } = useResource((api) => api.sessions.model({ path: { id: header.id } }), { revision: model })
  const size = value?.contextWindow
  if (!size) return <span title="Context">{grouped(contextTokens)} tokens of context</span>
  return (
    <span title={`Context: ${grouped(contextTokens)} of ${grouped(size)} tokens`}>
      <meter aria-hidden="true" value={contextTokens} max={size} high={0.8 * size} optimum={0} />{" "}
      {Math.round((100 * contextTokens) / size)}% of context
    </span>
  )
}

export const SessionBar = ({ state }: { readonly state: ViewState }): ReactNode => {
  const { header, workspace, title, preset, model, permissions, usage, planning, turn } = state
  const blank = turn === 0
  const { kept } = useConnection()
  const [editing, setEditing] = useState(false)
  const toggle = useRef<HTMLButtonElement>(null)
  const { run, busy, problem } = useAction()
  const path = { id: header.id }
  const fork = (): void =>
    run(
      (api) => api.sessions.fork({ path, payload: { title: `Fork of ${title || "a session"}` } }),
      (made) => go(sessionLink(made.header.id))
    )
  const remove = (): void => {
    if (!blank && !confirm("Delete this session with its log and images? This cannot be undone.")) return
    run(
      (api) => api.sessions.erase({ path }),
      () => (kept.clear(draftOf(header.id)), go("#/"))
    )
  }
  return (
    <header className="bar">
      <div className="heading">
        <h1>{title || (blank ? "New session" : "Untitled")}</h1>
        <p className="facts">
          <span title={workspace}>{folderName(workspace)}</span>
          <span title="Preset">{preset}</span>
          {model && <span title="Model">{model}</span>}
          <span title="Sandbox">{permissions.sandbox}</span>
          {!blank && <span title="Usage">{describeUsage(usage)}</span>}
          {state.contextTokens > 0 && <ContextMeter state={state} />}
          {header.parentSession && (
            <span>
              <a href={sessionLink(header.parentSession)}>
                {header.origin === "subagent" ? "Parent session" : "Forked from"}
              </a>
            </span>
          )}
        </p>
      </div>
      {planning && <Badge tone="warn">plan mode</Badge>}
      {header.origin !== "subagent" && (
        <button ref={toggle} className="quiet" aria-expanded={editing} onClick={() => setEditing(!editing)}>
          Settings
        </button>
      )}
      {!blank && (
        <button className="quiet" disabled={busy} onClick={fork}>
          Fork
        </button>
      )}
      <button className="quiet" disabled={busy} onClick={remove}>
        Delete
      </button>
      {editing && <SessionSettings state={state} close={() => (setEditing(false), toggle.current?.focus())} />}
      <Trouble problem={problem} />
    </header>
  )
}
