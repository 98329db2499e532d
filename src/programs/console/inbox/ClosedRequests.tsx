import type { ReactNode } from "react"
import { printable } from "../../../layers/shared/text/printable.js"
import { restoreFocus, sessionLink } from "../state/browser.js"
import { useServer } from "../state/connection.js"
import { useKeptUnder } from "../state/useKept.js"
import { Code } from "../ui/text.js"
import { type AnswerInProgress, answeringOf, answeringPrefix, anyAnswering, enteredIn } from "./answers.js"

/** The requests that closed while the person was answering them. */
export const useClosedRequests = (): ReadonlyArray<AnswerInProgress> => {
  const { waiting } = useServer().overview
  const isOpen = ({ sessionId, id }: AnswerInProgress): boolean =>
    waiting.some((open) => open.sessionId === sessionId && open.id === id)
  return useKeptUnder(answeringPrefix, anyAnswering).filter(
    (each) =>
      each.notice !== undefined || (each.sentBy !== performance.timeOrigin && !isOpen(each) && enteredIn(each) !== "")
  )
}

const whyClosed = ({ expiresAt }: AnswerInProgress): string =>
  expiresAt <= Date.now() ? "It expired before you answered." : "It was answered or closed meanwhile."

export const ClosedRequests = ({ closed }: { readonly closed: ReadonlyArray<AnswerInProgress> }): ReactNode => {
  const { kept } = useServer().connection
  return (
    <div className="closed-requests">
      {closed.map((each) => (
        <div key={answeringOf(each).key} className="closed-request" role="alert">
          <div className="row">
            <p className="spacer">
              <strong>{printable(each.title)}</strong> {printable(each.notice ?? whyClosed(each))}{" "}
              <a href={sessionLink(each.sessionId)}>See the session</a>
            </p>
            <button onClick={() => (kept.clear(answeringOf(each)), restoreFocus())}>Dismiss</button>
          </div>
          {enteredIn(each) !== "" && <Code text={enteredIn(each)} />}
        </div>
      ))}
    </div>
  )
}
