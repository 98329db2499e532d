import type { ReactNode } from "react"
import type { ReplyItem } from "../../../layers/shared/view/items.js"
import type { SessionInfo } from "../../../services/SessionOperations.js"
import { WaitingCard } from "../inbox/WaitingCard.js"
import { Interfaces } from "../plugins/Interfaces.js"
import { SessionPluginsContext, useSessionPlugins } from "../plugins/useSessionPlugins.js"
import { sessionLink } from "../state/browser.js"
import { useServer } from "../state/connection.js"
import { useAction, useResource } from "../state/requests.js"
import { useKept } from "../state/useKept.js"
import { Empty, Page, Trouble } from "../ui/parts.js"
import { Code, Markdown } from "../ui/text.js"
import { Changes } from "./Changes.js"
import { Composer } from "./Composer.js"
import { draftOf } from "./drafts.js"
import { isShown } from "./Entry.js"
import { PresetPicker } from "./PresetPicker.js"
import { Queue } from "./Queue.js"
import { SessionBar } from "./SessionBar.js"
import { Timeline } from "./Timeline.js"
import { Todos } from "./Todos.js"
import { useTranscript } from "./useTranscript.js"

const activityOf = (draft: ReplyItem | undefined): string => {
  if (draft?.retry) return `Trying again (attempt ${draft.retry.attempt}): ${draft.retry.reason}`
  return draft?.reasoning && !draft.text ? "Thinking" : "Working"
}

/** Shows the unsent draft on a screen that no longer has a composer. */
const Unsent = ({ id }: { readonly id: string }): ReactNode => {
  const [{ text }] = useKept(draftOf(id))
  return (
    text !== "" && (
      <>
        <p className="label">You had typed this, and it was not sent</p>
        <Code text={text} />
      </>
    )
  )
}

const Missing = ({ id }: { readonly id: string }): ReactNode => (
  <Page title="Session">
    <Empty icon="close" title="There is no such session">
      It may have been deleted. Pick another from the list, or <a href="#/">start a new one</a>.
    </Empty>
    <Unsent id={id} />
  </Page>
)

const Recompose = ({ id, preset }: { readonly id: string; readonly preset: string }): ReactNode => {
  const { run, busy, problem } = useAction()
  const choose = (chosen: string): void =>
    run((api) => api.sessions.recompose({ path: { id }, payload: { preset: chosen } }))
  return (
    <>
      <PresetPicker chosen={preset} choose={(chosen) => busy || choose(chosen)} />
      <Trouble problem={problem} />
    </>
  )
}

const Conversation = ({ info }: { readonly info: SessionInfo }): ReactNode => {
  const { id, origin } = info.header
  const { overview, askedAt, host } = useServer()
  const { transcript, checkpoints, caughtUp, heardAt, problem } = useTranscript(info)
  const { value: plugins } = useSessionPlugins(id)
  if (problem?._tag === "NotFound") return <Missing id={id} />
  if (!caughtUp) return <Page title={info.title || "Session"}>{<Trouble problem={problem} />}</Page>

  const { items, queue, draft, state } = transcript
  const blank = state.turn === 0
  const live = overview.live.some((session) => session.id === id)
  const [waiting, ...behind] = overview.waiting.filter(({ sessionId }) => sessionId === id)
  // Stranded: the log shows an open turn, but nothing runs it. A session that waits for a person is not, even if
  // unloaded.
  const stranded = state.activity !== "idle" && !live && waiting === undefined && askedAt > heardAt
  const running = state.activity !== "idle" && !stranded
  const closedTo =
    origin === "subagent"
      ? "This is a subagent’s session. To go on, talk to its parent."
      : !live &&
        !host.workspaces.includes(state.workspace) &&
        `To go on with this session, start the server with --workspace ${state.workspace}.`

  return (
    <SessionPluginsContext value={plugins}>
      <SessionBar state={state} />
      <Interfaces />
      <Timeline
        items={items.filter(isShown)}
        before={blank && !closedTo && <Recompose id={id} preset={state.preset} />}
        follows={!blank || items.length > 0}
      >
        {running && draft?.text && <Markdown text={draft.text} />}
        {running && state.activity === "running" && <p className="working">{activityOf(draft)}</p>}
        {overview.live
          .filter(({ parentId, status }) => parentId === id && status === "running")
          .map((child) => (
            <p key={child.id} className="working">
              <a href={sessionLink(child.id)}>Subagent: {child.title ?? child.id}</a>
            </p>
          ))}
        <Queue id={id} messages={queue} running={running} />
        {stranded && (
          <p className="callout warn">
            This turn is not running on this server. If the server was restarted, send a message to go on.
          </p>
        )}
        <Trouble problem={problem} />
        {closedTo && <Unsent id={id} />}
      </Timeline>
      {/* Outside the timeline, so that no client half can move an approval, let alone cover it. */}
      <footer className="column dock">
        {waiting ? (
          <WaitingCard key={waiting.id} waiting={waiting} behind={behind.length} />
        ) : (
          <Todos todos={state.todos} />
        )}
        {!waiting && <Changes id={id} events={checkpoints} canRestore={!running && !closedTo} />}
        {closedTo ? (
          <p className="callout plain">{closedTo}</p>
        ) : (
          <Composer
            to={id}
            running={running}
            commands={{ key: state.preset, request: (api) => api.sessions.commands({ path: { id } }) }}
          />
        )}
      </footer>
    </SessionPluginsContext>
  )
}

export const SessionScreen = ({ id }: { readonly id: string }): ReactNode => {
  const { value: info, problem } = useResource((api) => api.sessions.get({ path: { id } }))
  if (info) return <Conversation info={info} />
  if (problem?._tag === "NotFound" || problem?._tag === "ParseError") return <Missing id={id} />
  return <Page title="Session">{<Trouble problem={problem} />}</Page>
}
