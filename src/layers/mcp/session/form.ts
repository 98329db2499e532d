// Puts a server's form to the person as one request: its message with a choice to accept or not, then its fields.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ElicitationAnswer } from "../../../services/ExtensionPoints.js"
import type { Elicitation } from "../../../services/McpConnector.js"
import { type Answer, type Question, type QuestionError, Questions } from "../../../services/Questions.js"
import type { Session } from "../../../services/Session.js"
import { fieldsOf, isNo, isYes } from "./formFields.js"

const maxRounds = 5

const isBlank = (answer: Answer | undefined): boolean => !answer?.selected.length && answer?.custom === undefined

/** The action that an answer chooses. Undefined if it is not plainly a yes, a no or a cancel. */
const actionOf = (answer: Answer | undefined, agree: string): ElicitationAnswer["action"] | undefined => {
  const said = (answer?.custom ?? answer?.selected[0] ?? "").trim().toLowerCase()
  if (isYes(said) || [agree.toLowerCase(), "accept"].includes(said)) return "accept"
  if (isNo(said) || said === "decline") return "decline"
  return said === "cancel" ? "cancel" : undefined
}

/** Asks again, with the message, about whatever does not fit. The answers that do fit are kept. */
export const fillIn = (
  server: string,
  { message, requestedSchema }: Elicitation
): Effect.Effect<ElicitationAnswer, QuestionError, Questions | Session> =>
  Effect.gen(function* () {
    const { ask } = yield* Questions
    const header = `MCP server ${server}`
    const fields = fieldsOf(requestedSchema, header)
    const agree = fields.length === 0 ? "Accept" : "Answer"
    let id = "consent"
    while (fields.some(({ question }) => question.id === id)) id += "_"
    const options = [agree, "Decline", "Cancel"].map((label) => ({ label }))
    const opening: Question = { id, header, question: message, options, form: { submit: agree } }

    const values = new Map<string, unknown>()
    let open = fields.map((field) => ({ field, question: field.question }))
    let lead = opening
    for (let round = 0; round < maxRounds; round++) {
      const answers = yield* ask([lead, ...open.map(({ question }) => question)])
      const [decision, ...given] = answers
      const agreedBefore = lead.form?.again === true && isBlank(decision)
      const action = agreedBefore ? "accept" : actionOf(decision, agree)
      if (action === "decline" || action === "cancel") return { action }
      if (action === undefined && answers.every(isBlank)) return { action: "decline" }

      open = open.flatMap(({ field, question }, index) => {
        if (action === undefined && isBlank(given[index])) return [{ field, question }]
        const value = field.read(given[index])
        const draft = given[index]?.custom
        if (Either.isLeft(value))
          return [{ field, question: { ...field.question, detail: value.left, ...(draft !== undefined && { draft }) } }]
        if (value.right !== undefined) values.set(field.question.id, value.right)
        return []
      })
      if (action === "accept" && open.length === 0) return { action, content: Object.fromEntries(values) }
      lead =
        action === "accept"
          ? { ...opening, form: { submit: agree, again: true } }
          : { ...opening, detail: `Choose ${agree}, Decline or Cancel.` }
    }
    return { action: "cancel" }
  })
