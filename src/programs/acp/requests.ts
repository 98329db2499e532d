// Approvals and questions, put to the person in the editor.
import * as path from "node:path"
import type * as Acp from "@agentclientprotocol/sdk"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import { oneLine } from "../../layers/shared/text/clip.js"
import { describeOpening } from "../../layers/shared/text/describeOpening.js"
import { verbatim } from "../../layers/shared/text/printable.js"
import type { ApprovalAnswer, ApprovalRequest } from "../../services/Approval.js"
import { isNarrow, modeUnder } from "../../services/Permissions.js"
import { type Answer, type Question, QuestionError } from "../../services/Questions.js"
import type { SessionHandle } from "../../services/Session.js"
import { fenced, showDiff, text } from "./content.js"
import type { EditorClient } from "./EditorClient.js"
import type { Feed } from "./Feed.js"
import { callFields } from "./updates.js"

export interface Asker {
  readonly session: SessionHandle
  readonly editor: EditorClient
  readonly feed: Feed
}

type PermissionChoice<A> = Acp.PermissionOption & { readonly answer: A }

const choicesFor = ({ grant, escalation, offersAlways }: ApprovalRequest): Array<PermissionChoice<ApprovalAnswer>> => {
  const choices: Array<PermissionChoice<ApprovalAnswer>> = []
  const allow = (optionId: string, kind: Acp.PermissionOptionKind, name: string, more = {}): void =>
    void choices.push({ optionId, kind, name: verbatim(name), answer: { outcome: "allowed-once", ...more } })
  const leavesSandbox = escalation !== undefined && modeUnder(escalation) === "danger-full-access"
  allow("once", "allow_once", leavesSandbox ? "Allow once, with no sandbox" : "Allow once")
  const granted = escalation && isNarrow(escalation) ? describeOpening(escalation) : grant?.join(", ")
  if (granted !== undefined) allow("session", "allow_always", `Allow for this session: ${granted}`, { grant: true })
  if (offersAlways) allow("workspace", "allow_always", "Always allow in this workspace", { always: true })
  return [...choices, { optionId: "reject", kind: "reject_once", name: "Reject", answer: { outcome: "rejected" } }]
}

const headingOf = ({ toolName, escalation }: ApprovalRequest): string => {
  if (escalation === undefined) return `${toolName} needs your approval`
  if (isNarrow(escalation)) return `${toolName} wants to ${describeOpening(escalation)}, inside the sandbox`
  const mode = modeUnder(escalation)
  return `${toolName} wants to run once ${mode === "danger-full-access" ? "with NO SANDBOX" : `under ${mode}`}`
}

const contentOf = (request: ApprovalRequest, workspace: string): Array<Acp.ToolCallContent> => {
  const { preview, escalation, reason } = request
  const why = escalation?.justification ?? reason
  const shown = verbatim(preview?.text ?? JSON.stringify(request.arguments, null, 2))
  return [
    ...(why === undefined ? [] : [fenced(verbatim(`Why: ${why}`))]),
    ...(preview?.kind === "diff" && preview.title !== undefined
      ? showDiff(path.resolve(workspace, preview.title), shown).content
      : [...(preview?.title === undefined ? [] : [fenced(verbatim(preview.title))]), fenced(shown)])
  ]
}

/** Gives `undefined` if the person closed it, and fails if the editor gives no answer that was on offer. */
const choose = <A>(
  { session, editor }: Asker,
  toolCall: Acp.ToolCallUpdate,
  choices: ReadonlyArray<PermissionChoice<A>>
): Effect.Effect<A | undefined, unknown> =>
  Effect.flatMap(
    editor.requestPermission({
      sessionId: session.id,
      toolCall,
      options: choices.map(({ optionId, kind, name }) => ({ optionId, kind, name }))
    }),
    ({ outcome }) =>
      outcome.outcome === "selected"
        ? Effect.fromNullable(choices.find(({ optionId }) => optionId === outcome.optionId)?.answer)
        : Effect.succeed(undefined)
  )

export const askApproval = (asker: Asker, request: ApprovalRequest): Effect.Effect<ApprovalAnswer> =>
  Effect.gen(function* () {
    const { session, editor, feed } = asker
    yield* feed.catchUp
    const isOwn = request.sessionId === session.id && request.subagent === undefined
    const call = isOwn ? feed.calls().find(({ callId }) => callId === request.callId) : undefined
    const about = call?.title || (request.preview?.kind === "command" ? request.preview.text : request.preview?.title)
    const heading = `${isOwn ? "" : "A subagent's "}${headingOf(request)}${about ? `: ${about}` : ""}`
    const toolCall: Acp.ToolCall = {
      ...(call ? callFields(call, session.workspace) : { toolCallId: `${request.sessionId}:${request.id}` }),
      title: oneLine(verbatim(heading), 600),
      status: "pending",
      rawInput: request.arguments,
      content: contentOf(request, session.workspace)
    }
    const answer = choose(asker, toolCall, choicesFor(request)).pipe(
      Effect.map((chosen): ApprovalAnswer => chosen ?? { outcome: "cancelled" }),
      Effect.orElseSucceed((): ApprovalAnswer => ({ outcome: "unavailable" }))
    )
    if (call !== undefined) return yield* answer
    // The editor has not seen a subagent's call, so the request gets a card of its own.
    yield* editor.update(session.id, { sessionUpdate: "tool_call", ...toolCall })
    return yield* Effect.onExit(answer, (exit) => {
      const status = Exit.isSuccess(exit) && exit.value.outcome === "allowed-once" ? "completed" : "failed"
      return editor.update(session.id, { sessionUpdate: "tool_call_update", toolCallId: toolCall.toolCallId, status })
    })
  })

/** As a permission request, which every editor can show. */
const reviewPlan = (asker: Asker, plan: Question): Effect.Effect<Array<Answer> | undefined, unknown> =>
  choose(
    asker,
    {
      toolCallId: asker.feed.calls().findLast(({ state }) => state === "waiting")?.callId ?? plan.id,
      title: plan.question,
      kind: "switch_mode",
      content: [{ type: "content", content: text(plan.detail ?? "") }]
    },
    (plan.options ?? []).map(({ label }) => ({
      optionId: label,
      name: label,
      kind: label === plan.intent?.approve ? "allow_once" : "reject_once",
      answer: [{ id: plan.id, selected: [label] }]
    }))
  )

const fieldOf = ({ question, detail, options = [], multiSelect, draft }: Question): Acp.ElicitationPropertySchema => {
  const named = { title: question, description: detail }
  const choices = options.map(({ label, description }) => ({
    const: label,
    title: description ? `${label}: ${description}` : label
  }))
  if (choices.length === 0) return { type: "string", ...named, default: draft }
  return multiSelect
    ? { type: "array", ...named, items: { anyOf: choices } }
    : { type: "string", ...named, oneOf: choices }
}

const fillForm = (
  { session, editor }: Asker,
  questions: ReadonlyArray<Question>
): Effect.Effect<Array<Answer> | undefined, unknown> =>
  Effect.map(
    editor.elicit({
      mode: "form",
      sessionId: session.id,
      message: questions[0]?.header ?? "Bridle has a question.",
      requestedSchema: {
        type: "object",
        properties: Object.fromEntries(questions.map((question, index) => [`q${index}`, fieldOf(question)]))
      }
    }),
    (response) => {
      if (response.action === "cancel") return undefined
      const content = response.action === "accept" && Predicate.isRecord(response.content) ? response.content : {}
      return questions.map(({ id, options = [] }, index) => {
        const given = [content[`q${index}`]].flat().filter(Predicate.isString)
        return options.length === 0 ? { id, selected: [], custom: given[0] } : { id, selected: given }
      })
    }
  )

export const askQuestions = (
  asker: Asker,
  questions: ReadonlyArray<Question>
): Effect.Effect<ReadonlyArray<Answer>, QuestionError> =>
  Effect.gen(function* () {
    const cannotAsk = new QuestionError({
      code: "NO_PROVIDER",
      message: "This editor cannot show questions. Ask in your reply, and end your turn."
    })
    const plan = questions.length === 1 ? questions.find(({ intent }) => intent !== undefined) : undefined
    if (plan === undefined && !asker.editor.capabilities.elicitation?.form) return yield* cannotAsk
    yield* asker.feed.catchUp
    const answers = yield* Effect.orElseFail(
      plan ? reviewPlan(asker, plan) : fillForm(asker, questions),
      () => cannotAsk
    )
    return answers ?? (yield* new QuestionError({ code: "ASK_ABORTED", message: "The person closed the questions." }))
  })
