import * as Effect from "effect/Effect"
import { type Answer, type Question, QuestionError } from "../../services/Questions.js"
import { blank, type Line } from "./terminal/layout.js"
import type { Dialog } from "./terminal/Terminal.js"

const questionLines = ({ header, question, detail, options = [] }: Question, place: string): Array<Line> => [
  blank,
  { lead: "? ", text: `${place}${header ? `${header}: ` : ""}${question}`.replace(/\s+/g, " "), style: "cyan" },
  ...(detail ? [{ lead: "  │ ", text: detail.trimEnd() }] : []),
  ...options.map(({ label, description }, index) => ({
    lead: `  ${index + 1}. `,
    text: (description ? `${label} - ${description}` : label).replace(/\s+/g, " ")
  }))
]

const hintOf = ({ options = [], multiSelect, intent, form }: Question): string => {
  if (form !== undefined) return "Type a number, or yes or no."
  if (intent?.kind === "plan-review") return "Type a number, or say what to change in the plan."
  if (options.length === 0) return "Type your answer. Enter alone skips."
  return multiSelect
    ? "Type numbers (1,3), your own words, or both (1,3: words). Enter alone skips."
    : "Type a number or your own words. Enter alone skips."
}

/** On the `string` side, what is wrong with the text. */
export const parseAnswer = (
  typed: string,
  { id, options = [], multiSelect, intent, form }: Question
): Answer | string => {
  const text = typed.trim()
  if (form !== undefined && /^y(es)?$/i.test(text)) return { id, selected: [form.submit] }
  if (text === "") return { id, selected: [] }
  if (intent !== undefined && /^y(es)?$/i.test(text)) return { id, selected: [intent.approve] }
  const named = options.findIndex(({ label }) => label.toLowerCase() === text.toLowerCase())
  const [, numbers, custom] = (multiSelect ? /^([\d,\s]+)(?::\s*([^]+))?$/ : /^([\d,\s]+)$/).exec(text) ?? []
  const picked = numbers?.match(/\d+/g)?.map((number) => options[Number(number) - 1]?.label) ?? []
  const selected = picked.filter((label) => label !== undefined)
  const label = options[named]?.label

  // Among options such as "2", "4" and "8", a 2 could be either.
  if (label !== undefined && selected[0] !== undefined && selected[0] !== label) {
    return `"${text}" is both a number and a label. Type #${text} for "${selected[0]}", or #${named + 1} for "${label}".`
  }
  const forced = options[Number(/^#(\d+)$/.exec(text)?.[1]) - 1]?.label ?? label
  if (forced !== undefined) return { id, selected: [forced] }
  if (options.length === 0 || picked.length === 0) return { id, selected: [], custom: text }
  if (selected.length < picked.length)
    return `Choose from 1 to ${options.length}, or add a word to answer with a number.`
  if (selected.length > 1 && !multiSelect) return "Choose only one."
  return custom === undefined ? { id, selected } : { id, selected, custom }
}

const askOne = (dialog: Dialog, question: Question, place: string): Effect.Effect<Answer, QuestionError> =>
  Effect.gen(function* () {
    dialog.print(questionLines(question, place))
    let answer: Answer | string = hintOf(question)
    while (typeof answer === "string") {
      const typed: string | undefined = yield* dialog.read([{ lead: "  ", text: answer, style: "bold" }], "  Answer: ")
      if (typed === undefined) {
        return yield* new QuestionError({ code: "ASK_ABORTED", message: "The person dismissed the questions." })
      }
      answer = parseAnswer(typed, question)
    }
    const said = [...answer.selected, ...(answer.custom === undefined ? [] : [answer.custom])].join(", ")
    dialog.print([{ lead: "  ", text: said === "" ? "Skipped." : `Answered: ${said}`, style: "bold" }, blank])
    return answer
  })

const askEach = (dialog: Dialog, questions: ReadonlyArray<Question>): Effect.Effect<Array<Answer>, QuestionError> =>
  Effect.forEach(questions, (question, index) =>
    askOne(dialog, question, questions.length > 1 ? `(${index + 1}/${questions.length}) ` : "")
  )

/** A form's fields are asked only once the person has agreed to fill it in. */
export const askQuestions = (
  dialog: Dialog,
  questions: ReadonlyArray<Question>
): Effect.Effect<ReadonlyArray<Answer>, QuestionError> =>
  Effect.gen(function* () {
    const [lead, ...fields] = questions
    if (lead?.form === undefined) return yield* askEach(dialog, questions)
    const { submit, again } = lead.form
    const decision = again ? { id: lead.id, selected: [submit] } : yield* askOne(dialog, lead, "")
    return [decision, ...(decision.selected[0] === submit ? yield* askEach(dialog, fields) : [])]
  })
