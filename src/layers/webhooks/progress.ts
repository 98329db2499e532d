// The log alone says how far a run has got, since that is all that a crash leaves.
import { toContent, type UserMessage, userMessage } from "../../services/Message.js"
import type { StopReason } from "../../services/Session.js"
import { is, type SessionEvent, type TurnEndReason } from "../../services/SessionEvent.js"
import { RunFailure, type SessionPlan } from "../../services/WebhookRunner.js"
import { goOnNotes, wasCut } from "../shared/log/goingOn.js"

export type Progress =
  | { readonly kind: "completed" }
  | { readonly kind: "failed"; readonly failure: RunFailure }
  | { readonly kind: "unfinished"; readonly message: UserMessage }

const maxCrashes = 10

const stops: Readonly<Record<Exclude<StopReason, "completed">, string>> = {
  aborted: "The turn was cancelled.",
  blocked: "The turn was blocked.",
  "max-steps": "The turn reached the step limit (limits.maxSteps).",
  "max-tokens": "The model's reply reached the output limit (limits.maxOutputTokens).",
  "token-budget": "The turn used up its tokens (limits.tokenBudget)."
}

const failed = (message: string, expired?: boolean): Progress => ({
  kind: "failed",
  failure: new RunFailure({ message, transient: false, ...(expired && { expired }) })
})

export const stopped = (kind: keyof typeof stops, message: string = ""): RunFailure =>
  new RunFailure({
    message: kind === "token-budget" && message ? message : `${stops[kind]} ${message}`.trim(),
    transient: false
  })

const isExpiry = (event: SessionEvent): boolean => {
  if (is(event, "user/message")) return event.data.source["expired"] === true
  const end = is(event, "approval/decided") ? event.data : is(event, "request/closed") && event.data.resolution
  return end && "cause" in end && end.cause === "expired"
}

/** What was logged for this run since it was last asked for, and the round in which that was. */
const latestRound = (
  log: ReadonlyArray<SessionEvent>,
  { sessionId, origin }: SessionPlan
): { readonly round: unknown; readonly events: Array<SessionEvent> } | undefined => {
  let latest: ReturnType<typeof latestRound>
  let own = false
  for (const event of log) {
    if (
      is(event, "user/message") &&
      (event.data.source.kind === "webhook" || event.data.id === `${sessionId}-prompt`)
    ) {
      const { source = origin.source, deliveryId = origin.deliveryId, round = 0 } = event.data.source
      own = source === origin.source && deliveryId === origin.deliveryId
      if (own && latest?.round !== round) latest = { round, events: [] }
    } else if (own) latest?.events.push(event)
  }
  return latest
}

/** For a session in which no turn is open. A run that failed goes on only in a later `round`. */
export const progressOf = (log: ReadonlyArray<SessionEvent>, plan: SessionPlan, round: number): Progress => {
  const source = { kind: "webhook", ...plan.origin, ...(round > 0 && { round }) }
  const latest = latestRound(log, plan)
  if (latest === undefined) {
    const id = `${plan.sessionId}-prompt`
    return { kind: "unfinished", message: { id, role: "user", content: toContent(plan.prompt), source } }
  }
  const goOn = (note: string): Progress => ({
    kind: "unfinished",
    message: userMessage(note, { ...source, form: "notice" })
  })
  const retried = latest.round !== round
  const { events } = latest

  // A turn that a background subagent's answer started is part of the run.
  const woken = events.findLastIndex((event) => is(event, "user/message") && "subagent" in event.data.source)
  const completion = events.findIndex(
    (event, index) => index > woken && is(event, "turn/end") && event.data.reason.kind === "completed"
  )
  if (completion !== -1) {
    if (!events.slice(0, completion).some(isExpiry)) return { kind: "completed" }
    return retried ? goOn(goOnNotes.expired) : failed("A request expired: nobody answered it in time.", true)
  }

  const ends = events.flatMap((event): Array<TurnEndReason> => (is(event, "turn/end") ? [event.data.reason] : []))
  const last = ends.at(-1) ?? { kind: "interrupted" }
  if (!retried && ends.filter(({ kind }) => kind === "interrupted").length >= maxCrashes) {
    return failed(`Given up: the server died ${maxCrashes} times while this session ran.`)
  }
  if (wasCut(last)) return goOn(goOnNotes.interrupted)
  // The log does not say whether a fault will pass. The next try shows it.
  if (retried || last.kind === "error" || last.kind === "completed" || last.kind === "interrupted") {
    return goOn(last.kind === "aborted" ? goOnNotes.interrupted : goOnNotes.stopped)
  }
  return { kind: "failed", failure: stopped(last.kind, "message" in last ? last.message : undefined) }
}
