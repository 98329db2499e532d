// Questions about the past that come up too seldom to be worth a place in `LogState`.
import { addUsage, noUsage, textOf, type Usage } from "../../../services/Message.js"
import type { TurnResult } from "../../../services/Session.js"
import { is, isBuiltIn, type SessionEvent, type TurnEndReason, usageOf } from "../../../services/SessionEvent.js"
import type { Resolution } from "../../../services/Waiting.js"

type Events = ReadonlyArray<SessionEvent>

export interface TurnProgress {
  steps: number
  usage: Usage
  text: string
  /** Set by `stopTurn`. */
  stop: { readonly message: string | undefined } | undefined
}

export const resultOf = ({ text, steps, usage }: TurnProgress, reason: TurnEndReason): TurnResult => ({
  text,
  steps,
  usage,
  stopReason: reason.kind === "error" || reason.kind === "interrupted" ? "aborted" : reason.kind,
  ...("message" in reason && { stopMessage: reason.message })
})

/** How far the turn around an event got, and why it ended if it has. By default, the last turn. */
export const turnAround = (
  events: Events,
  seq: number = events.length
): TurnProgress & { readonly reason: TurnEndReason | undefined } => {
  const progress: TurnProgress = { steps: 0, usage: noUsage, text: "", stop: undefined }
  const start = events.findLastIndex((event) => event.seq <= seq && is(event, "turn/start"))
  for (const event of events.slice(start + 1)) {
    const usage = usageOf(event)
    if (usage !== undefined) progress.usage = addUsage(progress.usage, usage)
    if (is(event, "step/start")) progress.steps = event.data.step
    else if (is(event, "assistant/message")) progress.text = textOf(event.data.message.content)
    else if (is(event, "turn/stopping")) progress.stop = { message: event.data.message }
    else if (is(event, "turn/end")) return { ...progress, reason: event.data.reason }
  }
  return { ...progress, reason: undefined }
}

/** How a request ended, if the log has its end. */
export const resolutionOf = (events: Events, id: string): Resolution | undefined => {
  const closing = events.findLast(
    (event) => (is(event, "approval/decided") || is(event, "request/closed")) && event.data.id === id
  )
  if (closing === undefined || !isBuiltIn(closing)) return undefined
  if (closing.type === "request/closed") return closing.data.resolution
  if (closing.type !== "approval/decided") return undefined
  const { id: _id, ...resolution } = closing.data
  return resolution
}

/** The last event that took this message in, or gave it to the model. */
export const lastTraceOf = (events: Events, messageId: string): SessionEvent | undefined =>
  events.findLast((event) =>
    is(event, "user/message")
      ? event.data.id === messageId
      : is(event, "agent/inbox/spliced") && event.data.inserted.some(({ id }) => id === messageId)
  )

/** The model's last reply, and all that was logged since. */
export const sinceLastReply = (events: Events): Events => events.slice(events.findLastIndex(is("assistant/message")))
