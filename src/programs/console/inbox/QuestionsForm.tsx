import { type ReactNode, useId, useState } from "react"
import type { Answer, Question } from "../../../services/Questions.js"
import type { Waiting } from "../../../services/SessionOperations.js"
import { Markdown } from "../ui/text.js"
import { Decision, type Reply } from "./Decision.js"

interface FieldProps {
  readonly question: Question
  readonly answer: Answer
  readonly change: (answer: Answer) => void
}

const Field = ({
  question: { header, question, detail, options = [], multiSelect },
  answer,
  change
}: FieldProps): ReactNode => {
  const name = useId()
  const { id, selected, custom = "" } = answer
  const toggle = (label: string): void =>
    change(
      multiSelect
        ? {
            ...answer,
            selected: selected.includes(label) ? selected.filter((other) => other !== label) : [...selected, label]
          }
        : { id, selected: [label] }
    )
  const own = options.length > 0 ? "Or answer in your own words" : "Your answer"
  return (
    <fieldset>
      <legend>
        {header && <span className="label">{header}</span>}
        {question}
      </legend>
      {detail && <Markdown text={detail} />}
      {options.map(({ label, description }, index) => (
        <label key={index} className="option">
          <input
            type={multiSelect ? "checkbox" : "radio"}
            name={name}
            checked={selected.includes(label)}
            onChange={() => toggle(label)}
          />
          <span>
            {label} {description && <span className="muted">{description}</span>}
          </span>
        </label>
      ))}
      <input
        aria-label={own}
        placeholder={own}
        value={custom}
        onChange={(event) => change({ id, selected: multiSelect ? selected : [], custom: event.target.value })}
      />
    </fieldset>
  )
}

export const QuestionsForm = ({
  waiting
}: {
  readonly waiting: Extract<Waiting, { kind: "questions" }>
}): ReactNode => {
  const { id: key, sessionId: id, questions } = waiting
  const skipped = questions.map((question): Answer => ({ id: question.id, selected: [] }))
  const [answers, setAnswers] = useState(skipped)
  const reply =
    (answers: ReadonlyArray<Answer>): Reply =>
    (api) =>
      api.inbox.answerQuestions({ path: { id, key }, payload: { answers } })
  const begun = answers.some(({ selected, custom }) => selected.length > 0 || custom?.trim())
  return (
    <>
      <div className="waiting-body">
        {questions.map((question, index) => {
          const answer = answers[index]
          return (
            answer && (
              <Field
                key={index}
                question={question}
                answer={answer}
                change={(next) => setAnswers(answers.with(index, next))}
              />
            )
          )
        })}
      </div>
      <Decision
        choices={[
          { label: "Answer", look: "primary", reply: begun ? reply(answers) : undefined },
          { label: "Skip", reply: reply(skipped) }
        ]}
      />
    </>
  )
}
