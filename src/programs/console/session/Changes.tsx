import { type ReactNode, useMemo } from "react"
import { verbatim } from "../../../layers/shared/text/printable.js"
import { checkpointsOf, checkpointSummary, type FileDiff, type TurnChanges } from "../../../services/Checkpoints.js"
import type { SessionEvent } from "../../../services/SessionEvent.js"
import { useAction } from "../state/requests.js"
import { Badge, Fold, Trouble } from "../ui/parts.js"
import { Diff } from "../ui/text.js"

interface ShownTurn extends TurnChanges {
  /** An undo passes over a turn of which it can restore no file. */
  readonly state: "standing" | "undone" | "passed over"
  /** Absent while the turn runs, and for what a background subagent changed after it. */
  readonly summary: { readonly files: ReadonlyArray<FileDiff>; readonly more: number } | undefined
}

const File = ({ file }: { readonly file: FileDiff }): ReactNode => {
  const { path, status, added, removed, diff, note } = file
  const summary = (
    <>
      <span className="path">{verbatim(path)}</span>
      {status !== "changed" && <Badge tone={status === "added" ? "good" : "bad"}>{status}</Badge>}
      <span className="gist">{[added + removed > 0 && `+${added} −${removed}`, note].filter(Boolean).join(", ")}</span>
    </>
  )
  return <Fold summary={summary}>{diff === "" ? <p className="gist">No lines to show.</p> : <Diff text={diff} />}</Fold>
}

const Turn = ({ shown: { turn, calls, summary, state } }: { readonly shown: ShownTurn }): ReactNode => {
  const leftOut = [...new Set(calls.flatMap((call) => call.leftOut ?? []))]
  return (
    <section aria-label={`Turn ${turn}`}>
      <h2>
        Turn {turn} {state !== "standing" && <Badge>{state === "undone" ? "undone" : "could not be undone"}</Badge>}
      </h2>
      {state === "undone" && (
        <p className="gist">A file that was edited since is left alone. The reply to /undo names it.</p>
      )}
      {summary?.files.map((file, index) => (
        <File key={index} file={file} />
      ))}
      {summary === undefined && <p className="gist">Its files are not listed yet. /diff shows them.</p>}
      {summary !== undefined && summary.more > 0 && <p className="gist">And {summary.more} more files.</p>}
      {leftOut.length > 0 && <p className="gist">Not covered: {leftOut.map(verbatim).join(", ")}</p>}
      {calls.some(({ failure }) => failure) && <p className="gist">Some calls have no checkpoint.</p>}
      {calls.some(({ committed }) => committed) && <p className="gist">Commits and checkouts are not undone.</p>}
    </section>
  )
}

interface ChangesProps {
  readonly id: string
  /** The session's `checkpoint/` events. */
  readonly events: ReadonlyArray<SessionEvent>
  readonly canRestore: boolean
}

/** What each turn did to the files, the latest first. The buttons send the commands, whose replies join the timeline. */
export const Changes = ({ id, events, canRestore }: ChangesProps): ReactNode => {
  const { run, busy, problem } = useAction()
  const { standing, undone, turns } = useMemo(() => {
    const checkpoints = checkpointsOf(events)
    const summaries = events.filter(checkpointSummary.is)
    const show = (changes: TurnChanges, state: ShownTurn["state"]): ShownTurn => ({
      ...changes,
      state,
      summary: summaries.find(({ seq, data }) => data.turn === changes.turn && seq > changes.seq)?.data
    })
    const all = [
      ...checkpoints.standing.map((each) => show(each, "standing")),
      ...checkpoints.undone.flatMap(({ taken, changes }) =>
        taken.map((each) => show(each, changes === undefined ? "passed over" : "undone"))
      )
    ]
    return { ...checkpoints, turns: all.sort((a, b) => b.seq - a.seq) }
  }, [events])
  if (turns.length === 0) return null

  const send = (text: string): void => run((api) => api.sessions.submitCommand({ path: { id }, payload: { text } }))
  const paths = new Set(
    turns.flatMap((it) => (it.state === "undone" ? [] : (it.summary?.files ?? []))).map(({ path }) => path)
  )
  const summary = (
    <>
      <span>Changes</span>
      <span className="gist">{paths.size > 0 && `${paths.size} ${paths.size === 1 ? "file" : "files"}`}</span>
    </>
  )
  const next = standing.at(-1)
  return (
    <Fold className="changes" summary={summary}>
      <div className="buttons">
        <button disabled={busy || !canRestore || next === undefined} onClick={() => send(`/undo ${next?.turn}`)}>
          {next ? `Undo turn ${next.turn}` : "Undo"}
        </button>
        <button disabled={busy || !canRestore || undone.length === 0} onClick={() => send("/redo")}>
          Redo
        </button>
      </div>
      <Trouble problem={problem} />
      <div className="turns" tabIndex={0}>
        {turns.map((shown) => (
          <Turn key={shown.seq} shown={shown} />
        ))}
      </div>
    </Fold>
  )
}
