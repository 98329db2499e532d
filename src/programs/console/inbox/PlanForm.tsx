import type { ReactNode } from "react"
import type { Answer, Question } from "../../../services/Questions.js"
import { Markdown } from "../ui/text.js"
import { type Reply, YesOrNo } from "./Decision.js"

interface Props {
  readonly path: { readonly id: string; readonly key: string }
  readonly question: Question
  /** The label of the option that accepts it. */
  readonly approve: string
}

/** A plan is long, so its choices are buttons that stay in view. */
export const PlanForm = ({ path, question: { id, detail = "", options = [] }, approve }: Props): ReactNode => {
  const reply =
    (answer: Omit<Answer, "id">): Reply =>
    (api) =>
      api.inbox.answerQuestions({ path, payload: { answers: [{ id, ...answer }] } })
  const refusal = options.map(({ label }) => label).filter((label) => label !== approve)
  return (
    <>
      <div className="waiting-body" tabIndex={0}>
        <Markdown text={detail} />
      </div>
      <YesOrNo
        yes={[{ label: approve, look: "primary", reply: reply({ selected: [approve] }) }]}
        no={(custom) => reply(custom === undefined ? { selected: refusal.slice(0, 1) } : { selected: [], custom })}
      />
    </>
  )
}
