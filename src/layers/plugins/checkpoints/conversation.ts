import * as Effect from "effect/Effect"
import { checkpointsOf } from "../../../services/Checkpoints.js"
import { type Message, textOf } from "../../../services/Message.js"
import type { SessionHandle, TurnError } from "../../../services/Session.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import { oneLine } from "../../shared/text/clip.js"

export interface TurnPrompt {
  readonly turn: number
  readonly seq: number
  /** The start of the prompt, on one line. */
  readonly text: string
}

/** The message that began each turn: the person's if there is one. */
export const promptsOf = (log: ReadonlyArray<SessionEvent>): Array<TurnPrompt> => {
  const prompts: Array<TurnPrompt> = []
  let turn = 0
  for (const event of log) {
    if (is(event, "turn/start")) turn = event.data.turn
    if (!is(event, "user/message") || event.data.source.kind === "plugin" || prompts.at(-1)?.turn === turn) continue
    const { source, content } = event.data
    const text = typeof source["typed"] === "string" ? source["typed"] : textOf(content)
    prompts.push({ turn, seq: event.seq, text: oneLine(text, 60) })
  }
  return prompts
}

/** The turns' prompts, except those that `/rewind` took out of the conversation. */
export const standingPrompts = (log: ReadonlyArray<SessionEvent>): Array<TurnPrompt> => {
  const { undone } = checkpointsOf(log)
  return promptsOf(log).filter(
    ({ turn, seq }) => !undone.some((it) => it.conversation !== undefined && it.conversation <= turn && seq < it.seq)
  )
}

/** What the model saw just before this event. No call may have been open then. */
const historyBefore = (log: ReadonlyArray<SessionEvent>, seq: number): Array<Message> => {
  let history: Array<Message> = []
  let places = new Map<string, number>()
  for (const event of log.slice(0, seq)) {
    if (is(event, "user/message")) history.push(event.data)
    else if (is(event, "assistant/message")) {
      const first = history.push(event.data.message)
      const calls = event.data.message.content.filter((block) => block.type === "tool-call")
      places = new Map(calls.map(({ id }, index) => [id, first + index]))
    } else if (is(event, "tool/result") && event.data.caller === undefined) {
      // Results are in call order in the history, but not always in the log.
      history[places.get(event.data.message.callId) ?? history.length] = event.data.message
    } else if (is(event, "history/replaced")) {
      history = history.toSpliced(event.data.start, event.data.count, ...event.data.messages)
    }
  }
  return history
}

/** Gives the model the history that it had just before this event, even if that has been compacted since. */
export const returnTo = (session: SessionHandle, seq: number): Effect.Effect<void, TurnError> =>
  Effect.suspend(() => {
    const [wanted, { history }] = [historyBefore(session.log, seq), session]
    const differs = wanted.findIndex((message, index) => message !== history[index])
    const start = differs === -1 ? wanted.length : differs
    return session.replaceHistory({ start, count: history.length - start }, wanted.slice(start))
  })
