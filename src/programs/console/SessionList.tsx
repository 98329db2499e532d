import * as Effect from "effect/Effect"
import { Fragment, type ReactNode, useState } from "react"
import type { SessionPage } from "../server/api/schemas.js"
import { type Filters, filters, SessionFilters } from "./SessionFilters.js"
import { sessionLink } from "./state/browser.js"
import { type ApiCall, useServer } from "./state/connection.js"
import { useResource } from "./state/requests.js"
import { useKept } from "./state/useKept.js"
import { Ago, folderName } from "./ui/parts.js"

const firstPages =
  (chosen: Filters, pages: number, offset = 0): ApiCall<SessionPage> =>
  (api) =>
    Effect.flatMap(api.sessions.list({ urlParams: { ...chosen, offset } }), (page) =>
      pages === 1 || page.nextOffset === undefined
        ? Effect.succeed(page)
        : Effect.map(firstPages(chosen, pages - 1, page.nextOffset)(api), ({ sessions, nextOffset }) => ({
            // Remove duplicates: a session that was written between two requests shifts the others to later pages.
            sessions: [...new Map([...page.sessions, ...sessions].map((each) => [each.id, each])).values()],
            nextOffset
          }))
    )

/** Each group holds the sessions that were written since the start of the day that many days ago. */
const groups = [
  ["Today", 0],
  ["Yesterday", 1],
  ["Previous 7 days", 7],
  ["Previous 30 days", 30]
] as const

const groupOf = (time: number): string => {
  const now = new Date()
  return (
    groups.find(
      ([, days]) => time >= new Date(now.getFullYear(), now.getMonth(), now.getDate() - days).getTime()
    )?.[0] ?? "Older"
  )
}

export const SessionList = ({ current }: { readonly current: string | undefined }): ReactNode => {
  const { overview, host } = useServer()
  const [pages, setPages] = useState(1)
  const [chosen] = useKept(filters)
  const filtered = Object.values(chosen).some((each) => each !== undefined)
  const live = overview.live.map(({ id, status, title }) => [id, status, title])
  const revision = JSON.stringify([chosen, pages, current, live, overview.waiting.map(({ id }) => id)])
  // With `q`, even an empty one, the workspace filter goes by where a session works now.
  const { value, problem } = useResource(firstPages(filtered ? { q: "", ...chosen } : {}, pages), {
    revision,
    everyMs: 10_000
  })
  const sessions = value?.sessions ?? []
  const headers = sessions.flatMap(({ header }) => header ?? [])

  const markOf = (id: string): ReactNode => {
    if (overview.waiting.some(({ sessionId }) => sessionId === id)) {
      return <span className="dot warn" role="img" aria-label="Waiting for you" title="Waiting for you" />
    }
    const running = overview.live.some((session) => session.id === id && session.status === "running")
    return running && <span className="dot busy" role="img" aria-label="Running" title="Running" />
  }

  return (
    <>
      <SessionFilters
        workspaces={headers.map(({ cwd }) => cwd)}
        origins={headers.flatMap(({ origin }) => origin ?? [])}
      />
      <nav className="sessions" aria-label="Sessions">
        {value?.sessions.length === 0 && (
          <p className="muted">{filtered ? "No session matches." : "No sessions yet."}</p>
        )}
        {problem && problem._tag !== "Unreachable" && <p className="muted">{problem.message}</p>}
        {sessions.map(({ id, title, header, updatedAt, damaged, excerpt }, index) => (
          <Fragment key={id}>
            {(index === 0 || groupOf(sessions[index - 1]?.updatedAt ?? 0) !== groupOf(updatedAt)) && (
              <p className="label">{groupOf(updatedAt)}</p>
            )}
            <a href={sessionLink(id)} title={title} aria-current={id === current ? "page" : undefined}>
              <span className="session-title">
                <span className="gist">{title === "" ? "Untitled" : (title ?? (damaged ? id : "New session"))}</span>
                {markOf(id)}
              </span>
              {excerpt && <span className="excerpt">{excerpt}</span>}
              <span className="facts">
                <Ago time={updatedAt} />
                {damaged && <span>damaged</span>}
                {header?.origin && <span>{header.origin}</span>}
                {header && (host.workspaces.length > 1 || header.cwd !== host.workspaces[0]) && (
                  <span>{folderName(header.cwd)}</span>
                )}
              </span>
            </a>
          </Fragment>
        ))}
        {value?.nextOffset !== undefined && (
          <button className="quiet" onClick={() => setPages(pages + 1)}>
            Show older
          </button>
        )}
      </nav>
    </>
  )
}
