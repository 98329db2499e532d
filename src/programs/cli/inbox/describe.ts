import { oneLine } from "../../../layers/shared/text/clip.js"
import { textOf } from "../../../services/Message.js"
import type { Question } from "../../../services/Question.js"
import type { QueuedMessage } from "../../../services/SessionParts.js"
import { noExpiry, type Waiting } from "../../../services/Waiting.js"
import { count, describeCall } from "../render/describe.js"
import { displayed } from "../../../layers/shared/view/calls.js"

/** The question of a request that is a plan's review and nothing else. */
export const planReviewOf = (waiting: Waiting): Question | undefined =>
  waiting.kind === "questions" && waiting.questions.length === 1
    ? waiting.questions.find(({ intent }) => intent)
    : undefined

export const kindOf = (waiting: Waiting): string => (planReviewOf(waiting) ? "plan" : waiting.kind)

export const summaryOf = (waiting: Waiting): string => {
  if (waiting.kind === "approval")
    return describeCall({ name: waiting.request.toolName, ...displayed(undefined, waiting.request.arguments, "") }, 80)
  if (waiting.kind === "run") return "Run a plugin"
  return oneLine(planReviewOf(waiting)?.detail ?? waiting.questions.map(({ question }) => question).join(" "), 80)
}

export const commandsFor = (waiting: Waiting): string =>
  waiting.kind === "questions" && !planReviewOf(waiting)
    ? `bridle inbox answer ${waiting.id}${" ANSWER".repeat(waiting.questions.length)}`
    : `bridle inbox allow ${waiting.id}, or reject it`

const indented = (text: string): string => text.trimEnd().replace(/^/gm, "    ")

const questionLines = ({ question, detail, options = [], multiSelect, intent }: Question): Array<string> => [
  `${question}${multiSelect ? " (any number, with commas between)" : ""}`,
  ...(detail === undefined ? [] : [indented(detail)]),
  ...(intent ? [] : options).map(({ label, description }) => `  - ${label}${description ? `: ${description}` : ""}`)
]

const bodyOf = (waiting: Waiting): Array<string> => {
  if (waiting.kind !== "approval")
    return waiting.kind === "run" ? [summaryOf(waiting)] : waiting.questions.flatMap(questionLines)
  const { toolName, arguments: given, reason, preview, escalation, subagent } = waiting.request
  return [
    `${toolName}${subagent ? ", for a subagent" : ""}${reason ? `: ${reason}` : ""}`,
    ...(escalation ? [`It widens the sandbox: ${JSON.stringify(escalation)}`] : []),
    indented(JSON.stringify(given, undefined, 2)),
    ...(preview ? [indented(preview.text)] : [])
  ]
}

export const describeInFull = (waiting: Waiting): string =>
  [
    `request  ${waiting.id}`,
    `session  ${waiting.sessionId}`,
    `asked    ${new Date(waiting.askedAt).toISOString()}`,
    `expires  ${waiting.expiresAt < noExpiry ? new Date(waiting.expiresAt).toISOString() : "never"}`,
    "",
    ...bodyOf(waiting),
    "",
    `To go on: ${commandsFor(waiting)}`
  ].join("\n")

export const describeWaiting = (all: ReadonlyArray<Waiting>): string =>
  [
    `The turn waits for ${count(all.length, "answer")}. "bridle inbox show ID" prints a request in full.`,
    ...all.map((waiting) => `  ${summaryOf(waiting)}\n    ${commandsFor(waiting)}`)
  ].join("\n")

/** What people left in a session's queue, if they left anything. */
export const describeQueue = (queue: ReadonlyArray<QueuedMessage>): string | undefined => {
  const left = queue.filter(({ message, target }) => target === "next-turn" || message.source.kind === "user")
  if (left.length === 0) return undefined
  const lines = left.map(({ message }) => `  ${oneLine(textOf(message.content), 100)}`)
  return [`Left in this session's queue, to be sent first (${count(left.length, "message")}):`, ...lines].join("\n")
}
