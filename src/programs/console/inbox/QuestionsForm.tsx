import { type ReactNode, useId } from "react"
import type { Answer, Question } from "../../../services/Questions.js"
import type { Waiting } from "../../../services/SessionOperations.js"
import { Markdown } from "../ui/text.js"
import { useAnswering } from "./answers.js"
import { answerOnEnter, Decision, type AnswerCall } from "./Decision.js"

interface QuestionFieldProps {
  readonly question: Question
  readonly answer: Answer
  readonly change: (answer: Answer) => void
}

const QuestionField = ({
  question: { header, question, detail, options = [], multiSelect },
  answer,
  change
}: QuestionFieldProps): ReactNode => {
  const name = useId()
  const { selected, custom = "" } = answer
  const toggle = (label: string): void =>
    change(
      multiSelect
        ? {
            ...answer,
            selected: selected.includes(label) ? selected.filter((other) => other !== label) : [...selected, label]
          }
        : { ...answer, selected: [label] }
    )
  const isNote = !multiSelect && selected.length > 0
  const own = options.length === 0 ? "Your answer" : isNote ? "A note with your choice" : "Or answer in your own words"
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
        onChange={(event) => change({ ...answer, custom: event.target.value })}
      />
      {!multiSelect && options.length > 0 && (
        <button className="quiet" disabled={!isNote} onClick={() => change({ ...answer, selected: [] })}>
          Clear the choice
        </button>
      )}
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
  const [answering, change] = useAnswering()
  const answers = answering.answers.length > 0 ? answering.answers : skipped
  // In a single-choice question, typed text would replace the chosen option, so it is sent as a note instead.
  const given = answers.map(({ custom, ...answer }, index): Answer =>
    !custom
      ? answer
      : answer.selected.length > 0 && !questions[index]?.multiSelect
        ? { ...answer, note: custom }
        : { ...answer, custom }
  )
  const reply =
    (answers: ReadonlyArray<Answer>): AnswerCall =>
    (api) =>
      api.inbox.answerQuestions({ path: { id, key }, payload: { answers } })
  const begun = answers.some(({ selected, custom }) => selected.length > 0 || custom?.trim())
  return (
    <>
      <div className="waiting-body" onKeyDown={answerOnEnter}>
        {questions.map((question, index) => {
          const answer = answers[index]
          return (
            answer && (
              <QuestionField
                key={index}
                question={question}
                answer={answer}
                change={(next) => change({ answers: answers.with(index, next) })}
              />
            )
          )
        })}
      </div>
      <Decision
        choices={[
          { label: "Answer", look: "primary", takesInput: true, reply: begun ? reply(given) : undefined },
          { label: "Skip", reply: reply(skipped) }
        ]}
      />
    </>
  )
}
