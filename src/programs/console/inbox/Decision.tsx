import * as Effect from "effect/Effect"
import { createContext, type KeyboardEvent, type ReactNode, use, useEffect, useState } from "react"
import type { Output } from "../../../services/SessionOperations.js"
import { describeResolution } from "../../cli/render/describeOutcome.js"
import { restoreFocus } from "../state/browser.js"
import { type ApiCall, useConnection } from "../state/connection.js"
import { useAction } from "../state/requests.js"
import { Trouble } from "../ui/parts.js"
import { answeringOf, enteredIn, useAnswering } from "./answers.js"

export type AnswerCall = ApiCall<Output<"answerApproval">>

export interface DecisionButton {
  readonly label: string
  readonly look?: "primary" | "danger"
  /** It sends what the person has typed or chosen. */
  readonly takesInput?: boolean
  /** Absent while it cannot be chosen. */
  readonly reply: AnswerCall | undefined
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

/** For the fields of a request's form: Enter presses its main button. */
export const answerOnEnter = ({ key, target, currentTarget, nativeEvent }: KeyboardEvent): void => {
  if (key !== "Enter" || nativeEvent.isComposing || !(target instanceof HTMLInputElement)) return
  currentTarget.closest(".waiting")?.querySelector<HTMLElement>("button.primary")?.click()
}

const tooLate = (label: string, { winner }: Output<"answerApproval">): string =>
  `Your “${label}” came too late, and did not count. ${winner ? `What held: ${describeResolution(winner)}.` : "The request had closed."}`

interface DecisionProps {
  readonly choices: ReadonlyArray<DecisionButton>
  /** A field for the person's own words. Enter in it takes the last choice. */
  readonly field?: string
}

export const Decision = ({ choices, field }: DecisionProps): ReactNode => {
  const { kept } = useConnection()
  const { run, busy, problem } = useAction()
  const [answering, change] = useAnswering()
  const [answered, setAnswered] = useState(false)
  const closed = !useSettled() || busy || answered

  const choose = ({ label, reply, takesInput }: DecisionButton): void => {
    if (closed || reply === undefined) return
    change({ sentBy: performance.timeOrigin })
    run(
      (api) => Effect.tapError(reply(api), () => Effect.sync(() => change({ sentBy: undefined }))),
      (outcome) => {
        setAnswered(true)
        if (!outcome.accepted) change({ notice: tooLate(label, outcome) })
        else if (takesInput || enteredIn(answering) === "") kept.clear(answeringOf(answering))
        else change({ notice: `You chose “${label}”, so this was not sent:` })
        if (document.activeElement === document.body || document.activeElement?.closest(".waiting")) restoreFocus()
      }
    )
  }

  const last = choices.at(-1)
  return (
    <div className="decision">
      <Trouble problem={problem} />
      <div className="row">
        {choices.map((choice) => (
          <button
            key={choice.label}
            className={choice.look}
            disabled={closed || choice.reply === undefined}
            onClick={() => choose(choice)}
          >
            {choice.label}
          </button>
        ))}
        {field && (
          <input
            aria-label={field}
            placeholder={`${field} (optional)`}
            value={answering.words}
            onChange={({ target }) => change({ words: target.value })}
            onKeyDown={({ key, nativeEvent }) =>
              key === "Enter" && !nativeEvent.isComposing && answering.words.trim() && last && choose(last)
            }
          />
        )}
      </div>
    </div>
  )
}

/** Some ways to say yes, and one to say no with a reason for the model. */
export const YesOrNo = ({
  yes,
  no
}: {
  readonly yes: ReadonlyArray<DecisionButton>
  readonly no: (feedback: string | undefined) => AnswerCall
}): ReactNode => {
  const [{ words }] = useAnswering()
  return (
    <Decision
      field="Reason for rejecting"
      choices={[...yes, { label: "Reject", look: "danger", takesInput: true, reply: no(words.trim() || undefined) }]}
    />
  )
}
