import * as Effect from "effect/Effect"
import { Session, type SessionHandle } from "../../../services/Session.js"

/** The current session's own value, made on first use and forgotten with the session. */
export const perSession = <A extends {}>(make: (session: SessionHandle) => A): Effect.Effect<A, never, Session> => {
  const made = new WeakMap<SessionHandle, A>()
  return Effect.map(Session, (session) => {
    const value = made.get(session) ?? make(session)
    made.set(session, value)
    return value
  })
}
