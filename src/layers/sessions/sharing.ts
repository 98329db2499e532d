// `Sessions.openOrResume`: several scopes use one session, and the last to leave closes it.
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { SessionError, type SessionHandle } from "../../services/Session.js"
import type { ModelOrName, OpenError, OpenOptions } from "../../services/Sessions.js"
import type { LiveSession } from "./LiveSession.js"
import type { LiveSessions } from "./LiveSessions.js"
import { isVisibleTo, notFound } from "./owners.js"

type Shared = Effect.Effect<SessionHandle, OpenError, Scope.Scope>
type Own = (session: LiveSession) => Effect.Effect<void, never, Scope.Scope>

const hasReason =
  (reason: "already-open" | "exists" | "not-found") =>
  (error: OpenError): boolean =>
    (error._tag === "SessionError" || error._tag === "StoreError") && error.reason === reason

/** Counts the caller at once, and not when the Effect runs, so that the session cannot close in between. */
const share: Own = (session) => {
  const counted = session.sharers !== undefined
  session.holds++
  if (session.sharers !== undefined) session.sharers++
  return Effect.addFinalizer(() =>
    Effect.suspend(() => {
      session.holds--
      return counted && session.sharers !== undefined && --session.sharers === 0 ? session.close("other") : Effect.void
    })
  )
}

const shareFirst: Own = (session) => {
  session.sharers = 0
  return share(session)
}

/** Applies a later caller's options as a resume would, or refuses those that a live session cannot change. */
const applyOptions = (
  session: LiveSession,
  options: OpenOptions<unknown, ModelOrName>
): Effect.Effect<void, OpenError> => {
  const { handle } = session
  const refuse = (problem: string): SessionError =>
    new SessionError({ reason: "invalid-option", sessionId: handle.id, message: `Session ${handle.id} ${problem}.` })
  const { preset = handle.preset, model, limits = {} } = options
  const presetId = typeof preset === "string" ? preset : preset.id
  if (presetId !== handle.preset) return refuse(`is open on preset "${handle.preset}", not "${presetId}"`)
  if (typeof model === "object" && model.name !== handle.model) {
    return refuse(`is open with model ${handle.model}, not ${model.name}`)
  }
  const own: Readonly<Record<string, number | undefined>> = handle.limits
  const other = Object.entries(limits).find(([name, value]) => value !== undefined && value !== own[name])
  if (other !== undefined) return refuse(`is open with another limits.${other[0]}`)
  return Effect.zipRight(
    typeof model === "string" ? handle.setModel(model) : Effect.void,
    handle.setPermissions(options)
  )
}

export const openOrResume = (
  live: LiveSessions,
  id: string,
  options: OpenOptions<unknown, ModelOrName>,
  load: { readonly stored: (own: Own) => Shared; readonly fresh: (own: Own) => Shared }
): Shared => {
  // `open` makes up an id when it gets none, so each such call would start a session that nobody finds again.
  if (typeof id !== "string") {
    return new SessionError({ reason: "invalid-option", sessionId: "", message: "Sessions.openOrResume needs an id." })
  }
  const attempt = (taken: boolean): Shared => {
    const fresh = taken
      ? notFound(id)
      : Effect.catchIf(load.fresh(shareFirst), hasReason("exists"), () => attempt(true))
    const unloaded = load.stored(shareFirst).pipe(
      Effect.catchIf(hasReason("not-found"), (): Shared => fresh),
      Effect.catchIf(hasReason("already-open"), () => attempt(taken))
    )
    const join = Effect.uninterruptibleMask((restore) =>
      Effect.suspend((): Shared => {
        const session = live.get(id)
        if (session === undefined) return restore(unloaded)
        if (!isVisibleTo(options.owner, session.log.header)) return notFound(id)
        // The session's last user has just left and it is about to close, so try again.
        if (session.sharers === 0) return restore(Effect.zipRight(Effect.yieldNow(), attempt(taken)))
        return share(session).pipe(Effect.zipRight(restore(applyOptions(session, options))), Effect.as(session.handle))
      })
    )
    return Effect.zipRight(live.settled(id), join)
  }
  return attempt(false)
}
