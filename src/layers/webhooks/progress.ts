// The log alone says how far a run has got, since that is all that a crash leaves.
import { toContent, type UserMessage, userMessage } from "../../services/Message.js"
import type { StopReason } from "../../services/Session.js"
import { is, type SessionEvent, type TurnEndReason, wasCut } from "../../services/SessionEvent.js"
import { RunFailure, type SessionPlan } from "../../services/WebhookRunner.js"
import { goOnNotes } from "../shared/log/goingOn.js"

export type Progress =
  /** `takenOver`: a person has gone on with the session since, and what it does now is theirs. */
  | { readonly kind: "completed"; readonly takenOver: boolean }
  | { readonly kind: "failed"; readonly failure: RunFailure }
  | { readonly kind: "unfinished"; readonly message: UserMessage; readonly first: boolean }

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

/** The run's latest round (each retry that is asked for starts a new one), and the events that were logged in it. */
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
    const id = `${plan.thread?.runId ?? plan.sessionId}-prompt`
    return { kind: "unfinished", first: true, message: { id, role: "user", content: toContent(plan.prompt), source } }
  }
  const goOn = (note: string): Progress => ({
    kind: "unfinished",
    first: false,
    message: userMessage(note, { ...source, form: "notice" })
  })
  const retried = latest.round !== round
  const completion = latest.events.findIndex((event) => is(event, "turn/end") && event.data.reason.kind === "completed")
  const takeOver = latest.events.findIndex(
    (event, index) =>
      completion !== -1 && index > completion && is(event, "user/message") && event.data.source.kind === "user"
  )
  // The run includes turns that its background work started, up to where a person took over.
  const events = takeOver === -1 ? latest.events : latest.events.slice(0, takeOver)
  const ends = events.flatMap((event): Array<TurnEndReason> => (is(event, "turn/end") ? [event.data.reason] : []))
  const last = ends.at(-1) ?? { kind: "interrupted" }

  if (last.kind === "completed" || takeOver !== -1) {
    if (!events.some(isExpiry)) return { kind: "completed", takenOver: takeOver !== -1 }
    return retried ? goOn(goOnNotes.expired) : failed("A request expired: nobody answered it in time.", true)
  }
  if (!retried && ends.filter(({ kind }) => kind === "interrupted").length >= maxCrashes) {
    return failed(`Given up: the server died ${maxCrashes} times while this session ran.`)
  }
  if (wasCut(last)) return goOn(goOnNotes.interrupted)
  // The log does not say whether a fault was temporary, so try again to find out.
  if (retried || last.kind === "error" || last.kind === "interrupted") {
    return goOn(last.kind === "aborted" ? goOnNotes.interrupted : goOnNotes.stopped)
  }
  return { kind: "failed", failure: stopped(last.kind, "message" in last ? last.message : undefined) }
}
