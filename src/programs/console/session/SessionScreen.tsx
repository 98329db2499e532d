import type { ReactNode } from "react"
import type { SessionInfo } from "../../../services/SessionOperations.js"
import { WaitingCard } from "../inbox/WaitingCard.js"
import { SessionPluginsContext, useSessionPlugins } from "../plugins/useSessionPlugins.js"
import { sessionLink } from "../state/browser.js"
import { useServer } from "../state/connection.js"
import { useResource } from "../state/requests.js"
import { Empty, Page, Trouble } from "../ui/parts.js"
import { Markdown } from "../ui/text.js"
import { Composer } from "./Composer.js"
import { Said } from "./Entry.js"
import { PresetPicker } from "./PresetPicker.js"
import { SessionBar } from "./SessionBar.js"
import { Timeline } from "./Timeline.js"
import { Todos } from "./Todos.js"
import type { SessionView } from "../../../layers/shared/view/SessionView.js"
import { useTranscript } from "./useTranscript.js"

const Progress = ({
  transcript: {
    draft,
    state: { header }
  }
}: {
  readonly transcript: SessionView
}): ReactNode => {
  const { overview } = useServer()
  const waits = overview.waiting.some(({ sessionId }) => sessionId === header.id)
  return (
    <>
      {draft?.text && <Markdown text={draft.text} />}
      {!waits && (
        <p className="working">
          {draft?.retry
            ? `Trying again (attempt ${draft.retry.attempt}): ${draft.retry.reason}`
            : draft?.reasoning && !draft.text
              ? "Thinking"
              : "Working"}
        </p>
      )}
    </>
  )
}

const Conversation = ({ info }: { readonly info: SessionInfo }): ReactNode => {
  const { id, origin, cwd } = info.header
  const { overview, askedAt, host } = useServer()
  const { transcript, caughtUp, heardAt, problem } = useTranscript(info)
  const { value: plugins } = useSessionPlugins(id)
  if (!caughtUp) return <Page title={info.title ?? "New session"}>{<Trouble problem={problem} />}</Page>

  const {
    items,
    queue,
    state: { todos, preset, turn, activity }
  } = transcript
  const [blank, turnOpen] = [turn === 0, activity !== "idle"]
  const live = overview.live.some((session) => session.id === id)
  const stranded = turnOpen && !live && askedAt > heardAt
  const running = turnOpen && !stranded
  const [waiting, ...behind] = overview.waiting.filter(({ sessionId }) => sessionId === id)
  const closedTo =
    origin === "subagent"
      ? "This is a subagent’s session. To go on, talk to its parent."
      : !live &&
        !host.workspaces.includes(cwd) &&
        `To go on with this session, start the server with --workspace ${cwd}.`
  const picker = blank && !closedTo && (
    <PresetPicker
      chosen={preset}
      choose={(preset) => (api) => api.sessions.recompose({ path: { id }, payload: { preset } })}
    />
  )

  return (
    <SessionPluginsContext value={plugins}>
      <SessionBar transcript={transcript} />
      <Timeline items={items} before={picker} follows={!blank || items.length > 0}>
        {running && <Progress transcript={transcript} />}
        {overview.live
          .filter(({ parentId }) => parentId === id)
          .map((child) => (
            <p key={child.id} className="working">
              <a href={sessionLink(child.id)}>Subagent: {child.title ?? child.id}</a>
            </p>
          ))}
        {queue
          .filter(({ message }) => message.source.kind === "user")
          .map(({ message, state }) => (
            <Said key={message.id} message={message} label={state === "queued" ? "Queued" : "Steering"} />
          ))}
        {stranded && (
          <p className="callout warn">
            This turn is not running on this server. If the server was restarted, send a message to go on.
          </p>
        )}
        <Trouble problem={problem} />
      </Timeline>
      {/* Outside the timeline, so that no client half can move an approval, let alone cover it. */}
      <footer className="column dock">
        {waiting ? <WaitingCard key={waiting.id} waiting={waiting} behind={behind.length} /> : <Todos todos={todos} />}
        {closedTo ? <p className="callout plain">{closedTo}</p> : <Composer to={id} running={running} />}
      </footer>
    </SessionPluginsContext>
  )
}

export const SessionScreen = ({ id }: { readonly id: string }): ReactNode => {
  const { value: info, problem } = useResource((api) => api.sessions.get({ path: { id } }))
  if (info) return <Conversation info={info} />
  return (
    <Page title="Session">
      {problem?._tag === "NotFound" || problem?._tag === "ParseError" ? (
        <Empty icon="close" title="There is no such session">
          It may have been deleted. Pick another from the list, or <a href="#/">start a new one</a>.
        </Empty>
      ) : (
        <Trouble problem={problem} />
      )}
    </Page>
  )
}
