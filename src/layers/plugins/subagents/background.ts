// The parent's log records that a background subagent owes an answer, and the subagent's log holds the answer. So the
// answer reaches the parent once, in whichever process has the parent by then.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { toContent, type UserMessage } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import { nothingPending, outlastsProcess, type Pending } from "../../../services/Pending.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle, type TurnError } from "../../../services/Session.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import { Sessions } from "../../../services/Sessions.js"
import type { StoredSession } from "../../../services/SessionStore.js"
import type { Waiting } from "../../../services/Waiting.js"
import { afterBackground } from "../../shared/background/afterBackground.js"
import {
  Answered,
  ParkedTask,
  parkedBy,
  type Logged,
  nextEvent,
  owedTo,
  type BackgroundTask
} from "../../shared/background/events.js"
import { wakeFor } from "../../shared/background/wake.js"
import { resultOf, turnAround } from "../../shared/log/lookBack.js"
import { pendingAfter } from "../../shared/log/pendingIn.js"
import { describeReport, failedReport, type Report, reportOf } from "./delegation.js"

const cutShort = "Its session was shut down, or its process ended. What it had done by then stays done."

/** How the turn that took this message ended, if it has. */
const reportIn = (
  events: ReadonlyArray<SessionEvent>,
  { sessionId, messageId }: BackgroundTask
): Report | undefined => {
  const taken = events.findLast((event) =>
    is(event, "user/message")
      ? event.data.id === messageId
      : is(event, "agent/inbox/spliced") && event.data.removed.includes(messageId)
  )
  if (taken === undefined) return undefined
  if (is(taken, "agent/inbox/spliced") && taken.data.cause !== undefined) {
    return { sessionId, output: "", stopReason: "aborted", diagnostic: "The message was dropped before it was read." }
  }
  const { reason, ...progress } = turnAround(events, taken.seq)
  if (reason === undefined) return undefined
  const turn = resultOf(progress, reason)
  const stopReason = reason.kind === "error" ? "error" : turn.stopReason
  const expired = events
    .slice(taken.seq)
    .some((event) => is(event, "approval/decided") && event.data.cause === "expired")
  return { sessionId, output: turn.text, stopReason, diagnostic: turn.stopMessage, turn, expired }
}

/** The final report for a task that will not be continued: its answer, or why there is none. */
const lastReportIn = (child: Logged, task: BackgroundTask): Report => {
  const report = reportIn(child.log, task)
  const awaitsOthers = task.wake && report?.stopReason === "completed" && owedTo(child).length > 0
  if (report !== undefined && report.stopReason !== "aborted" && !awaitsOthers) return report
  const wasRead = child.log.some((event) => is(event, "user/message") && event.data.id === task.messageId)
  const diagnostic = wasRead ? cutShort : "Its session ended before it read your message, which was dropped."
  return { sessionId: task.sessionId, output: report?.output ?? "", stopReason: "aborted", diagnostic }
}

const parkedIn = ({ log, requests }: SessionHandle, now: number): Array<Waiting> =>
  requests.waiting.filter(
    ({ id, expiresAt }) =>
      expiresAt > now && log.some((event) => is(event, "request/waiting") && event.data.id === id && event.data.durable)
  )

const logParked = (sessionId: string, waiting: ReadonlyArray<Waiting>): Effect.Effect<void, TurnError, Session> =>
  Effect.flatMap(Session, (parent) => {
    const idsOf = (all: ReadonlyArray<Waiting>): string => all.map(({ id }) => id).join()
    return idsOf(waiting) === idsOf(parkedBy(parent, sessionId))
      ? Effect.void
      : parent.append(ParkedTask, { sessionId, waiting })
  })

/**
 * Logs in the parent the requests that the child and its subagents (`below`) wait on, since they may be answered in
 * another process.
 */
const noteParked = Effect.fnUntraced(function* (child: SessionHandle, below: ReadonlyArray<Waiting>) {
  const now = yield* Clock.currentTimeMillis
  const open = [...child.requests.waiting, ...below].map(({ id }) => id)
  if (parkedBy(yield* Session, child.id).some(({ id }) => !open.includes(id))) yield* logParked(child.id, [])
  yield* child.flush
  // The child's other calls may still be running.
  if (parkedIn(child, now).length > 0) yield* child.settled
  yield* logParked(child.id, [...parkedIn(child, now), ...below])
})

const changes = ["turn/end", "agent/inbox/spliced", "request/waiting", "approval/decided", ParkedTask.type]

/** Waits for the child's answer to a message that it has. */
export const awaitReport = (child: SessionHandle, task: BackgroundTask): Effect.Effect<Report, never, Session> =>
  Effect.gen(function* () {
    for (;;) {
      const seq = child.log.length
      if (child.status === "closed") return lastReportIn(child, task)
      const report = reportIn(child.log, task)
      // A subagent that has subagents of its own has not finished before they have.
      const turn = task.wake && report?.stopReason === "completed" ? yield* afterBackground(child) : undefined
      if (report !== undefined && turn?.waiting === undefined) {
        yield* child.flush
        return turn === undefined ? report : { ...report, ...reportOf(child, turn) }
      }
      yield* noteParked(child, turn?.waiting?.filter(({ sessionId }) => sessionId !== child.id) ?? [])
      yield* nextEvent(child, seq, changes)
    }
  }).pipe(Effect.catchAll((error) => Effect.succeed(failedReport(child.id, error))))

const noticeOf = (task: BackgroundTask, report: Report, job: string | undefined): UserMessage => {
  const { sessionId, title, continuable, wake } = task
  const name = continuable ? `Subagent ${sessionId}` : job ? `Background job ${job}` : "A background subagent"
  const text =
    `${name} (${title}) has ended${continuable ? " its turn" : ""}: ${report.stopReason}.` +
    `${continuable ? " send_message gives it another." : ""} What follows is its report, and not from the person.\n\n` +
    describeReport(report)
  return {
    id: `${task.messageId}-answer`,
    role: "user",
    content: toContent(text),
    source: {
      kind: "plugin",
      plugin: "tool-subagent",
      subagent: sessionId,
      wake,
      ...(job && { job }),
      ...(report.expired && { expired: true })
    }
  }
}

/** Gives the parent's model the answer. Once the parent is closing it fails, and the answer stays owed. */
export const deliver = (
  task: BackgroundTask,
  report: Report,
  { job, mayWake = true }: { readonly job?: string | undefined; readonly mayWake?: boolean } = {}
): Effect.Effect<void, TurnError, Session | Notices> =>
  Effect.gen(function* () {
    const parent = yield* Session
    const notice = noticeOf(task, report, job)
    yield* parent.inject(notice, { messageId: notice.id })
    if (task.wake && mayWake) yield* wakeFor(parent, notice)
    yield* parent.append(Answered, { messageId: task.messageId })
  })

/** Delivers the child's answer when it comes, after its earlier ones, and unloads a child with nothing more to do. */
const follow = (child: SessionHandle, task: BackgroundTask): Effect.Effect<void, TurnError, Session | Notices> =>
  Effect.gen(function* () {
    const parent = yield* Session
    const owed = (): Array<string> =>
      owedTo(parent).flatMap(({ sessionId, messageId }) => (sessionId === child.id ? [messageId] : []))
    const report = yield* Effect.scoped(Effect.zipRight(child.hold, awaitReport(child, task)))
    while (owed().indexOf(task.messageId) > 0 && parent.status !== "closed") {
      yield* nextEvent(parent, parent.log.length, [Answered.type])
    }
    const { turn } = report
    if (owed().length === 1)
      yield* parent.emit("subagent/end", { child, provider: task.provider, ...(turn && { turn }) })
    yield* deliver(task, report)
    if (owed().length === 0) yield* child.close()
  })

/** Runs until the session closes, and keeps it loaded meanwhile. */
const inBackground = <R>(work: Effect.Effect<void, TurnError, R>): Effect.Effect<void, never, R | Session | Notices> =>
  Effect.flatMap(Session, (parent) =>
    Effect.zipRight(parent.hold, work).pipe(
      Effect.catchAll(({ message }) =>
        parent.status === "closed" ? Effect.void : Notices.warn(`A subagent's answer was not stored: ${message}`)
      ),
      Effect.scoped,
      Effect.interruptible,
      Effect.forkIn(parent.scope),
      Effect.asVoid
    )
  )

export const followInBackground = (
  child: SessionHandle,
  task: BackgroundTask
): Effect.Effect<void, never, Session | Notices> => inBackground(follow(child, task))

const pendingOf = ({ header, events }: StoredSession): Pending => pendingAfter(header, events)

/**
 * Picks up a task when its parent resumes. The report is queued without starting a turn, unless the child is paused
 * or still waits for a person: then the child is loaded, and its answer is delivered when it comes.
 */
const takeUp = (task: BackgroundTask): Effect.Effect<void, TurnError, Session | Sessions | Notices> =>
  Effect.gen(function* () {
    const parent = yield* Session
    const sessions = yield* Sessions
    const queue = (report: Report): Effect.Effect<void, TurnError, Session | Notices> =>
      deliver(task, report, { mayWake: false })
    const stored = yield* Effect.either(sessions.read(task.sessionId))
    if (stored._tag === "Left") {
      if (stored.left.reason === "unavailable") return yield* stored.left
      return yield* queue(failedReport(task.sessionId, stored.left))
    }
    const { header, events: log } = stored.right
    if (!outlastsProcess(pendingOf(stored.right))) return yield* queue(lastReportIn({ header, log }, task))
    // Clear the logged requests, since they may have been answered meanwhile.
    yield* logParked(task.sessionId, [])
    // A child can be loaded only once its parent has opened, which `revive` waits for.
    yield* inBackground(
      Effect.matchEffect(Effect.zipRight(sessions.revive(parent.id), sessions.revive(task.sessionId)), {
        onFailure: (error) => queue(failedReport(task.sessionId, error)),
        onSuccess: (child) => follow(child, task)
      })
    )
  })

/**
 * On resume, collects the answers that this tool's subagents owe. On close, tells the person which have not answered.
 */
export const keepOwed = (toolName: string): Effect.Effect<void, never, Registry | Sessions | Notices | Scope.Scope> => {
  const owed = Effect.map(Session, (parent) => owedTo(parent).filter(({ tool }) => tool === toolName))
  const name = Effect.fnUntraced(function* ({ sessionId, title }: BackgroundTask) {
    const pending = yield* Effect.orElseSucceed(Effect.map(Sessions.read(sessionId), pendingOf), () => nothingPending)
    const subject = `Background subagent ${sessionId} (${title})`
    if (pending.pausedAt !== undefined) yield* Notices.info(`${subject} is paused, and goes on in the next process.`)
    else if (outlastsProcess(pending)) yield* Notices.info(`${subject} still waits for a person's answer.`)
    else yield* Notices.warn(`${subject} was ended with its session, before it had answered.`)
  })
  return Effect.zipRight(
    Registry.on("agent/session-start", ({ source }) =>
      source === "resume" ? Effect.flatMap(owed, Effect.forEach(takeUp)).pipe(Effect.asVoid) : Effect.void
    ),
    Registry.on("agent/session-end", () => Effect.flatMap(owed, Effect.forEach(name)).pipe(Effect.asVoid))
  )
}
