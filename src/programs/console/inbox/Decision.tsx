import { createContext, type ReactNode, use, useEffect, useState } from "react"
import type { Request } from "../state/connection.js"
import { useAction } from "../state/requests.js"
import { Trouble } from "../ui/parts.js"

export type Reply = Request<{ readonly accepted: boolean }>

export interface Choice {
  readonly label: string
  readonly look?: "primary" | "danger"
  /** Absent while it cannot be chosen. */
  readonly reply: Reply | undefined
}

/** Differs whenever the request may have moved on the screen. */
export const PlaceContext = createContext("")

/** A request that has just appeared, or moved, must not take a click that was meant for something else. */
const settleMs = 400

const useSettled = (): boolean => {
  const place = use(PlaceContext)
  const [settledAt, setSettledAt] = useState<string>()
  useEffect(() => {
    const timer = setTimeout(() => setSettledAt(place), settleMs)
    return () => clearTimeout(timer)
  }, [place])
  return settledAt === place
}

export const Decision = ({
  choices,
  children
}: {
  readonly choices: ReadonlyArray<Choice>
  readonly children?: ReactNode
}): ReactNode => {
  const { run, busy, problem } = useAction()
  const [accepted, setAccepted] = useState<boolean>()
  const closed = !useSettled() || busy || accepted !== undefined
  return (
    <div className="decision">
      <Trouble
        problem={accepted === false ? { message: "Too late: this was already answered, or has expired." } : problem}
      />
      <div className="row">
        {choices.map(({ label, look, reply }) => (
          <button
            key={label}
            className={look}
            disabled={closed || reply === undefined}
            onClick={() => reply && run(reply, (answer) => setAccepted(answer.accepted))}
          >
            {label}
          </button>
        ))}
        {children}
      </div>
    </div>
  )
}

/** Some ways to say yes, and one to say no with a reason for the model. */
export const YesOrNo = ({
  yes,
  no
}: {
  readonly yes: ReadonlyArray<Choice>
  readonly no: (feedback: string | undefined) => Reply
}): ReactNode => {
  const [feedback, setFeedback] = useState("")
  return (
    <Decision choices={[...yes, { label: "Reject", look: "danger", reply: no(feedback.trim() || undefined) }]}>
      <input
        aria-label="Reason for rejecting"
        placeholder="Reason for rejecting (optional)"
        value={feedback}
        onChange={(event) => setFeedback(event.target.value)}
      />
    </Decision>
  )
}
