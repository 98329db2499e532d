import type { ReactNode } from "react"
import { describeUsage } from "../../../layers/shared/text/describeUsage.js"
import { go, sessionLink } from "../state/browser.js"
import { useAction } from "../state/requests.js"
import { Badge, folderName, Trouble } from "../ui/parts.js"
import type { SessionView } from "../../../layers/shared/view/SessionView.js"

export const SessionBar = ({ transcript }: { readonly transcript: SessionView }): ReactNode => {
  const {
    header,
    title,
    preset,
    model,
    permissions: { sandbox },
    usage,
    planning,
    turn
  } = transcript.state
  const blank = turn === 0
  const { run, busy, problem } = useAction()
  const path = { id: header.id }
  const fork = (): void =>
    run(
      (api) => api.sessions.fork({ path, payload: { title: `Fork of ${title ?? "a session"}` } }),
      (made) => go(sessionLink(made.header.id))
    )
  const remove = (): void => {
    if (!blank && !confirm("Delete this session and its log? This cannot be undone.")) return
    run(
      (api) => api.sessions.delete({ path }),
      () => go("#/")
    )
  }
  return (
    <header className="bar">
      <div className="heading">
        <h1>{title ?? "New session"}</h1>
        <p className="facts">
          <span title={header.cwd}>{folderName(header.cwd)}</span>
          <span title="Preset">{preset}</span>
          {model && <span title="Model">{model}</span>}
          <span title="Sandbox">{sandbox}</span>
          {!blank && <span title="Usage">{describeUsage(usage)}</span>}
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
      {!blank && (
        <button className="quiet" disabled={busy} onClick={fork}>
          Fork
        </button>
      )}
      <button className="quiet" disabled={busy} onClick={remove}>
        Delete
      </button>
      <Trouble problem={problem} />
    </header>
  )
}
