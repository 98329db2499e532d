import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SessionHandle } from "../../../services/Session.js"
import type { Needs } from "./Dispatcher.js"
import type { HookEngine } from "./HookEngine.js"

/** Fires Notification after a delay, if the person is still being waited for by then. It holds nothing up. */
export const notifyIf = (
  engine: HookEngine,
  session: SessionHandle,
  notification: { readonly type: string; readonly message: string },
  delay: Duration.DurationInput,
  stillWaiting: () => boolean
): Effect.Effect<void, never, Needs> => {
  if (!engine.listensFor("Notification")) return Effect.void
  return Effect.suspend(() => engine.fire(session, { kind: "notification", ...notification })).pipe(
    Effect.map((outcome) => engine.stateOf(session).pending.push(...engine.messagesOf(outcome))),
    Effect.when(stillWaiting),
    Effect.delay(delay),
    Effect.interruptible,
    Effect.forkIn(engine.owner.scope),
    Effect.asVoid
  )
}
