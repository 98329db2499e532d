import type { ReactNode } from "react"
import { printable } from "../../../layers/shared/text/printable.js"
import type { RequestItem } from "../../../layers/shared/view/items.js"
import type { Question } from "../../../services/Question.js"
import { describeAnswer, describeOutcome } from "../../cli/render/describeOutcome.js"

const answerTo = ({ id, intent }: Question, request: RequestItem): string => {
  const answer =
    request.resolution?.outcome === "answered" ? request.resolution.answers.find((each) => each.id === id) : undefined
  if (answer === undefined) return describeOutcome(request)
  if (intent === undefined) return `Answered: ${describeAnswer(answer)}`
  const verdict = answer.selected.includes(intent.approve) && !answer.custom ? "Accepted" : "Not accepted"
  const words = answer.custom ?? answer.note
  return words ? `${verdict}: “${words}”` : verdict
}

export const saysMoreThanItsCall = ({ waiting, resolution, cause }: RequestItem): boolean =>
  waiting.kind === "questions" ||
  (waiting.kind === "approval" && waiting.request.subagent !== undefined) ||
  cause !== undefined ||
  (resolution?.outcome === "rejected" && resolution.feedback !== undefined)

/** What became of a request. */
export const PastRequest = ({ item }: { readonly item: RequestItem }): ReactNode => {
  const { waiting } = item
  if (waiting.kind === "questions") {
    return (
      <dl className="answers">
        {waiting.questions.map((question, index) => (
          <div key={index}>
            <dt>{printable(question.question)}</dt>
            <dd>{printable(answerTo(question, item))}</dd>
          </div>
        ))}
      </dl>
    )
  }
  const subagent =
    waiting.kind === "approval" && waiting.request.subagent && `A subagent’s ${waiting.request.toolName}: `
  return <p className="answers">{printable((subagent || "") + describeOutcome(item))}</p>
}
