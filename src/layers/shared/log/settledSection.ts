import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { lastIn } from "../../../services/lastIn.js"
import { type Message, textOf, userMessage } from "../../../services/Message.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import * as SessionEvent from "../../../services/SessionEvent.js"

const settled = SessionEvent.define("section/settled", Schema.Struct({ name: Schema.String, text: Schema.String }), {
  ignorable: true
})

export interface SettledSection {
  readonly name: string
  readonly order: number
  readonly text: Effect.Effect<string, never, Session>
  /** The message that tells of a new text. Without it, whoever makes the change has to tell the model. */
  readonly news?: (text: string) => string
}

/** The logged text, unless the history has been rewritten since. A subagent does not take over its parent's. */
const loggedText = ({ log, header }: SessionHandle, name: string): string | undefined => {
  const start = header.origin === "subagent" ? (header.seedLength ?? 0) : 0
  const last = log.findLast(
    (event) =>
      event.type === "history/replaced" ||
      (event.type === settled.type && settled.is(event) && event.data.name === name)
  )
  return last !== undefined && last.seq >= start && settled.is(last) ? last.data.text : undefined
}

/**
 * A section of the system prompt that keeps its first text, even after a resume, so that the request's prefix does not
 * change. It is written afresh after a compaction, which changes the prefix anyway.
 */
export const settledSection = Effect.fnUntraced(function* ({ name, order, text, news }: SettledSection) {
  /** The section's text, keyed by the history array. A rewrite makes a new array, and so clears the text. */
  const texts = new WeakMap<ReadonlyArray<Message>, string>()
  const known = (session: SessionHandle): string | undefined => texts.get(session.history) ?? loggedText(session, name)

  const current = Effect.gen(function* () {
    const session = yield* Session
    const before = known(session)
    const now = before ?? (yield* text)
    // In a turn this only adds to the batch that is stored before the request.
    if (before === undefined) yield* Effect.ignore(session.append(settled, { name, text: now }))
    texts.set(session.history, now)
    return now
  })
  yield* Registry.section({ name, order, text: current })
  if (news === undefined) return

  const lastNews = lastIn((message: Message) => message.role === "user" && message.source["section"] === name)
  yield* Registry.on("agent/pre-step", ({ messages }) =>
    Effect.gen(function* () {
      const session = yield* Session
      const first = known(session)
      if (first === undefined) return undefined
      const now = yield* text
      const last = lastNews(session.history)
      if (last === undefined ? now === first : textOf(last.content) === news(now)) return undefined
      const message = userMessage(news(now), { kind: "plugin", plugin: name, section: name })
      return { kind: "enter" as const, messages: [message, ...messages] }
    })
  )
})
