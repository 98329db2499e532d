import type { ReactNode } from "react"
import type { Answer, Question } from "../../../services/Questions.js"
import { Markdown } from "../ui/text.js"
import { useAnswering } from "./answers.js"
import { Decision, type AnswerCall } from "./Decision.js"

interface PlanFormProps {
  readonly path: { readonly id: string; readonly key: string }
  readonly question: Question
  /** The label of the option that accepts it. */
  readonly approve: string
}

/** A plan is long, so its choices are buttons that stay in view. */
export const PlanForm = ({ path, question: { id, detail = "", options = [] }, approve }: PlanFormProps): ReactNode => {
  const words = useAnswering()[0].words.trim()
  const reply =
    (answer: Omit<Answer, "id">): AnswerCall =>
    (api) =>
      api.inbox.answerQuestions({ path, payload: { answers: [{ id, ...answer }] } })
  const refusal = options.map(({ label }) => label).filter((label) => label !== approve)
  return (
    <>
      <div className="waiting-body" tabIndex={0}>
        <Markdown text={detail} />
      </div>
      <Decision
        field="Note for the agent"
        choices={[
          {
            label: approve,
            look: "primary",
            takesInput: true,
            reply: reply({ selected: [approve], ...(words && { note: words }) })
          },
          {
            label: "Reject",
            look: "danger",
            takesInput: true,
            reply: reply(words ? { selected: [], custom: words } : { selected: refusal.slice(0, 1) })
          }
        ]}
      />
    </>
  )
}
