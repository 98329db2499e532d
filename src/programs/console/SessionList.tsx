import * as Effect from "effect/Effect"
import { type ReactNode, useState } from "react"
import type { SessionPage } from "../server/api/schemas.js"
import { sessionLink } from "./state/browser.js"
import { type Request, useServer } from "./state/connection.js"
import { useResource } from "./state/requests.js"
import { Ago, folderName } from "./ui/parts.js"

const firstPages =
  (pages: number, offset = 0): Request<SessionPage> =>
  (api) =>
    Effect.flatMap(api.sessions.list({ urlParams: { offset } }), (page) =>
      pages === 1 || page.nextOffset === undefined
        ? Effect.succeed(page)
        : Effect.map(firstPages(pages - 1, page.nextOffset)(api), ({ sessions, nextOffset }) => ({
            // A session that was written between two requests has moved the rest along.
            sessions: [...new Map([...page.sessions, ...sessions].map((each) => [each.id, each])).values()],
            nextOffset
          }))
    )

export const SessionList = ({ current }: { readonly current: string | undefined }): ReactNode => {
  const { overview, host } = useServer()
  const [pages, setPages] = useState(1)
  const revision = JSON.stringify([pages, current, overview.live.map(({ id, status, title }) => [id, status, title])])
  const { value, problem } = useResource(firstPages(pages), { revision, everyMs: 10_000 })

  const markOf = (id: string): ReactNode => {
    if (overview.waiting.some(({ sessionId }) => sessionId === id)) {
      return <span className="dot warn" role="img" aria-label="Waiting for you" title="Waiting for you" />
    }
    const running = overview.live.some((session) => session.id === id && session.status === "running")
    return running && <span className="dot busy" role="img" aria-label="Running" title="Running" />
  }

  return (
    <nav className="sessions" aria-label="Sessions">
      <p className="label">Sessions</p>
      {value?.sessions.length === 0 && <p className="muted">None yet. Start one above.</p>}
      {value === undefined && problem && <p className="muted">{problem.message}</p>}
      {value?.sessions.map(({ id, title, header, updatedAt, damaged }) => (
        <a key={id} href={sessionLink(id)} title={title} aria-current={id === current ? "page" : undefined}>
          <span className="session-title">
            <span className="gist">{title ?? (damaged ? id : "New session")}</span>
            {markOf(id)}
          </span>
          <span className="facts">
            <Ago time={updatedAt} />
            {damaged && <span>damaged</span>}
            {header?.origin && <span>{header.origin}</span>}
            {header && (host.workspaces.length > 1 || header.cwd !== host.workspaces[0]) && (
              <span>{folderName(header.cwd)}</span>
            )}
          </span>
        </a>
      ))}
      {value?.nextOffset !== undefined && (
        <button className="quiet" onClick={() => setPages(pages + 1)}>
          Show older
        </button>
      )}
    </nav>
  )
}
