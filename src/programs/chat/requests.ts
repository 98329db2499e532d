// Requests wait in their sessions' logs. A dialog only shows one, so nothing is lost when the chat ends.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import * as InboxLive from "../../layers/gateway/Inbox.js"
import type { Approval } from "../../services/Approval.js"
import { Questions } from "../../services/Questions.js"
import type { RequestAnswer } from "../../services/Requests.js"
import { Sessions } from "../../services/Sessions.js"
import { mergeWaiting, type Waiting } from "../../services/Waiting.js"
import { askApproval } from "./approvalDialog.js"
import type { ChatView } from "./ChatView.js"
import { askQuestions } from "./questionDialog.js"
import { blank } from "./terminal/layout.js"
import type { Dialog, Terminal } from "./terminal/Terminal.js"

/** For the host's `overrides`. */
export const inbox: Layer.Layer<InboxLive.Inbox | Approval> = InboxLive.layer({ answerTimeout: 0 })

export type RequestServices = InboxLive.Inbox | Sessions

/** Sends questions to the inbox. Run it before a session opens, since a resumed turn may ask at once. */
export const parkQuestions: Effect.Effect<void, never, InboxLive.Inbox | Questions | Scope.Scope> = Effect.flatMap(
  InboxLive.Inbox,
  ({ askQuestions }) => Effect.orDie(Questions.provide(askQuestions))
)

const cancelled = { outcome: "cancelled" } as const

const ask = (dialog: Dialog, waiting: Waiting): Effect.Effect<RequestAnswer> => {
  if (waiting.kind === "approval") return askApproval(dialog, waiting.request)
  if (waiting.kind === "run") return Effect.succeed(cancelled)
  return Effect.orElseSucceed(askQuestions(dialog, waiting.questions), () => cancelled)
}

/** Polls, since a request may be shown only once it is stored, and no event says when that is. */
const until = (isDue: () => boolean): Effect.Effect<unknown> =>
  Effect.repeat(Effect.sync(isDue), { until: (due) => due, schedule: Schedule.spaced("60 millis") })

export interface RequestDialogs {
  /** Runs `stop`, and then cancels the request that was on the screen, which may be a background subagent's. */
  readonly cancelAfter: (stop: Effect.Effect<unknown>) => Effect.Effect<void>
}

/** Shows the open requests of the session and of its subagents, oldest first, until the scope closes. */
export const showRequests = (
  terminal: Terminal,
  view: ChatView
): Effect.Effect<RequestDialogs, never, RequestServices | Scope.Scope> =>
  Effect.gen(function* () {
    const [{ approvals, questions }, sessions] = [yield* InboxLive.Inbox, yield* Sessions]
    const open = (): Array<Waiting> => mergeWaiting([...approvals.waiting, ...questions.waiting])
    let shown: Waiting | undefined

    const answer = ({ sessionId, id }: Waiting, given: RequestAnswer): Effect.Effect<void> =>
      Effect.flatMap(sessions.get(sessionId), (live) =>
        live._tag === "Some" ? live.value.requests.answer(id, given) : Effect.void
      ).pipe(
        Effect.catchAll((error) =>
          Effect.sync(() => {
            if (given !== cancelled) terminal.print([{ text: `error: ${error.message}`, style: "red" }, blank])
          })
        )
      )

    const show = (waiting: Waiting): Effect.Effect<void> =>
      Effect.gen(function* () {
        shown = waiting
        view.main.catchUp()
        if (waiting.kind === "approval" && waiting.request.preview?.kind === "diff") {
          view.main.sawDiff(waiting.request.callId)
        }
        const closed = until(() => {
          const others = open().filter(({ id, sessionId }) => id !== waiting.id || sessionId !== waiting.sessionId)
          terminal.showWaiting(others.length)
          return others.length === open().length
        })
        const asker = Option.getOrUndefined(yield* sessions.get(waiting.sessionId))
        const given = yield* terminal.dialog((dialog) => {
          terminal.signal("\x07")
          if (asker?.parent) dialog.print([{ text: `Subagent "${asker.title}" asks:`, style: "dim", fit: "clip" }])
          return Effect.raceFirst(ask(dialog, waiting), Effect.as(closed, undefined))
        }, "request")
        shown = undefined
        terminal.showWaiting(0)
        if (given !== undefined) yield* answer(waiting, given)
      })

    const next = Effect.zipRight(
      until(() => open().length > 0),
      Effect.suspend(() => Effect.forEach(open().slice(0, 1), show))
    )
    yield* Effect.forkScoped(Effect.forever(next))
    return {
      cancelAfter: (stop) =>
        Effect.suspend(() => {
          const waiting = shown
          return Effect.zipRight(stop, waiting === undefined ? Effect.void : answer(waiting, cancelled))
        })
    }
  })
