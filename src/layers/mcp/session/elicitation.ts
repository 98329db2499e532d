import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ElicitationAnswer } from "../../../services/ExtensionPoints.js"
import type { Elicitation } from "../../../services/McpConnector.js"
import type { McpCaller } from "../../../services/McpSupervisor.js"
import { Notices } from "../../../services/Notices.js"
import { type QuestionError, Questions } from "../../../services/Questions.js"
import { Session } from "../../../services/Session.js"
import { type Field, fieldsOf } from "./formFields.js"

const maxRounds = 3

type Asking<A> = Effect.Effect<A, QuestionError, Questions | Session>

/** Asks again about the fields whose answers do not fit. */
const fillIn = (fields: ReadonlyArray<Field>): Asking<ElicitationAnswer> =>
  Effect.gen(function* () {
    const { ask } = yield* Questions
    const values = new Map<string, unknown>()
    let open = fields.map((field) => ({ field, question: field.question }))
    for (let round = 0; round < maxRounds && open.length > 0; round++) {
      const answers = yield* ask(open.map(({ question }) => question))
      open = open.flatMap(({ field }, index) => {
        const value = field.read(answers[index])
        if (Either.isLeft(value)) return [{ field, question: { ...field.question, detail: value.left } }]
        if (value.right !== undefined) values.set(field.question.id, value.right)
        return []
      })
    }
    return open.length > 0 ? { action: "cancel" } : { action: "accept", content: Object.fromEntries(values) }
  })

const askPerson = (server: string, { message, requestedSchema }: Elicitation): Asking<ElicitationAnswer> =>
  Effect.gen(function* () {
    const header = `MCP server ${server}`
    const fields = fieldsOf(requestedSchema, header)
    const agree = fields.length === 0 ? "Accept" : "Answer"
    const options = [{ label: agree }, { label: "Decline" }]
    const [consent] = yield* (yield* Questions).ask([{ id: "consent", header, question: message, options }])
    return consent?.selected[0] === agree ? yield* fillIn(fields) : { action: "decline" }
  })

/** Listeners may answer in the person's place, and may change the answer. Among listeners, a refusal wins. */
const elicit = (server: string, request: Elicitation): Effect.Effect<ElicitationAnswer, never, Questions | Session> =>
  Effect.gen(function* () {
    const session = yield* Session
    const strictest = (answers: ReadonlyArray<ElicitationAnswer>): ElicitationAnswer | undefined =>
      answers.find(({ action }) => action !== "accept") ?? answers.at(-1)
    const { message, requestedSchema } = request
    const answer: ElicitationAnswer =
      strictest(yield* session.emit("mcp/elicitation", { server, message, requestedSchema })) ??
      (yield* Effect.catchAll(askPerson(server, request), ({ code }) =>
        Effect.succeed({ action: code === "ASK_ABORTED" ? "cancel" : "decline" } as const)
      ))
    return strictest(yield* session.emit("mcp/elicitation-result", { server, ...answer })) ?? answer
  })

/** It leaves out the form's message, which may be meant for someone else. */
const unclearForm = (server: string): string =>
  `MCP server ${server} sent a form, which was declined: several sessions had calls on the server, and its protocol does not say whose form it is. Try again, or give the server "lifetime": "session".`

/** The current session, as the maker of a request to this server. */
export const callerFor = (server: string): Effect.Effect<McpCaller, never, Questions | Notices | Session> =>
  Effect.map(Effect.all([Session, Effect.context<Questions | Notices | Session>()]), ([session, context]) => ({
    sessionId: session.id,
    elicit: (request) => Effect.provide(elicit(server, request), context),
    onUnclearForm: Effect.provide(Notices.warn(unclearForm(server)), context)
  }))
