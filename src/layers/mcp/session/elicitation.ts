import * as Effect from "effect/Effect"
import type { ElicitationAnswer } from "../../../services/ExtensionPoints.js"
import type { Elicitation } from "../../../services/McpConnector.js"
import type { McpCaller } from "../../../services/McpSupervisor.js"
import { Notices } from "../../../services/Notices.js"
import type { QuestionError, Questions } from "../../../services/Questions.js"
import { Session } from "../../../services/Session.js"
import { fillIn } from "./form.js"

const unanswered = (server: string, { code }: QuestionError): Effect.Effect<ElicitationAnswer, never, Notices> => {
  if (code === "ASK_ABORTED") return Effect.succeed({ action: "cancel" })
  const why = code === "DELEGATED_CALLER" ? "a subagent cannot ask the person" : "nobody is there to answer"
  return Effect.as(Notices.warn(`MCP server ${server} sent a form, which was declined: ${why}.`), { action: "decline" })
}

/** Listeners may answer in the person's place, and may change the answer. Among listeners, a refusal wins. */
const elicit = (
  server: string,
  request: Elicitation
): Effect.Effect<ElicitationAnswer, never, Questions | Notices | Session> =>
  Effect.gen(function* () {
    const session = yield* Session
    const strictest = (answers: ReadonlyArray<ElicitationAnswer>): ElicitationAnswer | undefined =>
      answers.find(({ action }) => action !== "accept") ?? answers.at(-1)
    const { message, requestedSchema } = request
    const answer: ElicitationAnswer =
      strictest(yield* session.emit("mcp/elicitation", { server, message, requestedSchema })) ??
      (yield* Effect.catchAll(fillIn(server, request), (error) => unanswered(server, error)))
    return strictest(yield* session.emit("mcp/elicitation-result", { server, ...answer })) ?? answer
  })

/**
 * The warning for a form whose session is unknown. It omits the form's message, which may be meant for someone else.
 */
const unclearForm = (server: string): string =>
  `MCP server ${server} sent a form, which was declined: several sessions had calls on the server, and its protocol does not say whose form it is. Try again, or give the server "lifetime": "session".`

/** The current session, as the maker of a request to this server. */
export const callerFor = (server: string): Effect.Effect<McpCaller, never, Questions | Notices | Session> =>
  Effect.map(Effect.all([Session, Effect.context<Questions | Notices | Session>()]), ([session, context]) => ({
    sessionId: session.id,
    elicit: (request) => Effect.provide(elicit(server, request), context),
    onUnclearForm: Effect.provide(Notices.warn(unclearForm(server)), context)
  }))
