import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Message, Plugin, type SessionHandle } from "../../src/index.js"

/** A plugin whose standing part runs these registrations. */
export const standing = <E, R>(...registrations: Array<Effect.Effect<unknown, E, R>>) =>
  Plugin.make({ name: "test", standing: Layer.scopedDiscard(Effect.all(registrations)) })

export const eventsOf = (session: Pick<SessionHandle, "log">, type: string) =>
  session.log.filter((event) => event.type === type).map((event) => event.data)

/** The text of each tool result that the model has been given. */
export const resultsOf = (session: Pick<SessionHandle, "history">) =>
  session.history.flatMap((message) => (message.role === "tool" ? [Message.textOf(message.content)] : []))
