import { type ReactNode, useId } from "react"
import { printable } from "../../../layers/shared/text/printable.js"
import type { Answer, Question } from "../../../services/Questions.js"
import { useAnswering } from "./answers.js"
import { answerOnEnter, Decision, type AnswerCall } from "./Decision.js"

interface ServerFieldProps {
  readonly question: Question
  readonly answer: Answer
  readonly change: (answer: Answer) => void
}

const ServerField = ({
  question: { id, question, detail, options = [], multiSelect },
  answer,
  change
}: ServerFieldProps): ReactNode => {
  const name = useId()
  const { selected, custom = "" } = answer
  const toggle = (label: string): void => {
    const others = selected.filter((other) => other !== label)
    change({ id, selected: multiSelect ? (selected.includes(label) ? others : [...others, label]) : [label] })
  }
  return (
    <fieldset>
      <legend id={name}>{printable(question)}</legend>
      {options.map(({ label }, index) => (
        <label key={index} className="option">
          <input
            type={multiSelect ? "checkbox" : "radio"}
            name={name}
            checked={selected.includes(label)}
            onChange={() => toggle(label)}
          />
          <span>{printable(label)}</span>
        </label>
      ))}
      {options.length === 0 && (
        <input
          aria-labelledby={name}
          aria-invalid={detail !== undefined}
          value={custom}
          onChange={(event) => change({ id, selected: [], custom: event.target.value })}
        />
      )}
      {detail && <p role="alert">{detail}</p>}
    </fieldset>
  )
}

interface ServerFormProps {
  readonly path: { readonly id: string; readonly key: string }
  /** The question that has `form`. Its options accept or refuse the whole form. */
  readonly lead: Question
  readonly fields: ReadonlyArray<Question>
}

/** A form of an MCP server's. All its words are the server's, and are shown as plain text. */
export const ServerForm = ({ path, lead, fields }: ServerFormProps): ReactNode => {
  const [answering, change] = useAnswering()
  const answers =
    answering.answers.length > 0
      ? answering.answers
      : fields.map(({ id, draft }): Answer => ({ id, selected: [], custom: draft }))
  const choices = (lead.options ?? []).map(({ label }) => {
    const submits = label === lead.form?.submit
    const payload = { answers: [{ id: lead.id, selected: [label] }, ...(submits ? answers : [])] }
    const reply: AnswerCall = (api) => api.inbox.answerQuestions({ path, payload })
    return { label, reply, takesInput: submits, ...(submits && { look: "primary" as const }) }
  })
  return (
    <>
      <div className="waiting-body" onKeyDown={answerOnEnter}>
        <p style={{ whiteSpace: "pre-wrap" }}>{printable(lead.question)}</p>
        {answers.map((answer, index) => {
          const question = fields[index]
          return (
            question && (
              <ServerField
                key={index}
                question={question}
                answer={answer}
                change={(next) => change({ answers: answers.with(index, next) })}
              />
            )
          )
        })}
      </div>
      <Decision choices={choices} />
    </>
  )
}
