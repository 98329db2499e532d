import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as Scope from "effect/Scope"
import type { PointInput } from "../../services/ExtensionPoints.js"
import { SessionError } from "../../services/Session.js"
import type { OpenError } from "../../services/Sessions.js"
import { inOwnContextOrNone } from "../shared/effect/asyncContext.js"
import { withTurnServices } from "../shared/effect/withTurnServices.js"
import { LiveSession } from "./LiveSession.js"
import { checkModel, differsFromLog, logModel } from "./modelChoice.js"
import type { Opened, Opening } from "./opening.js"
import { limitsOf } from "./ownLimits.js"
import type { SessionHost } from "./SessionRuntime.js"
import { openerServices } from "./sessionServices.js"

export interface LoadRequest {
  readonly id: string
  readonly source: PointInput<"agent/session-start">["source"]
  readonly open: (opening: Opening) => Effect.Effect<Opened, OpenError>
}

interface Slot {
  /** Set once it has opened. */
  session: LiveSession | undefined
  /** Done when it has opened, or failed to. */
  readonly settled: Deferred.Deferred<void>
}

const subScope = (scope: Scope.Scope): Effect.Effect<Scope.CloseableScope> =>
  Scope.fork(scope, ExecutionStrategy.sequential)

type Restore = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** Claims the log and mounts the preset. Nothing of the session runs yet. */
const construct = (
  host: SessionHost,
  { id, open }: LoadRequest,
  lifetime: Scope.CloseableScope
): Effect.Effect<{ readonly session: LiveSession; readonly opened: Opened }, OpenError> =>
  Effect.flatMap(Effect.zip(openerServices, subScope(lifetime)), ([given, presetScope]) =>
    Effect.flatMap(open({ host, id, services: given, lifetime, presetScope }), (opened) =>
      Effect.zipWith(subScope(lifetime), subScope(lifetime), (hostScope, scope) => {
        const { log, generation, services, model, parent } = opened
        const limits = limitsOf(host.settings.limits, log.state.limits, parent?.parts.limits)
        const parts = {
          host,
          log,
          generation,
          services,
          givenModel: model.given,
          limits,
          parent,
          lifetime,
          presetScope,
          hostScope,
          scope
        }
        return { session: new LiveSession(parts), opened }
      })
    )
  )

/** Checks the session's model, restores its queue and open turn on a resume, and starts its plugins. */
const bringUp = (
  live: LiveSession,
  { log, model, change, parent }: Opened,
  source: LoadRequest["source"]
): Effect.Effect<LiveSession, OpenError> => {
  const goesOn = source === "resume" || source === "fork"
  const unchanged = goesOn && !differsFromLog(log, model) && live.parts.limits.maxCost === undefined
  const checked = model.name === undefined || unchanged ? Effect.void : checkModel(live, model.name)
  return checked.pipe(
    Effect.flatMap(() => {
      logModel(log, model)
      if (source === "resume") {
        live.inbox.restore()
        live.turns.restore()
      }
      return change ? live.handle.setPermissions(change) : Effect.void
    }),
    // Work that a plugin restarts on resume must not get the turn services of whoever loaded the session.
    Effect.flatMap(() => (source === "resume" ? withTurnServices(live.start(source)) : live.start(source))),
    Effect.flatMap(() => Effect.as(parent?.checkOpen() ?? Effect.void, live))
  )
}

/** The sessions that are live on one host, at most one for each id. */
export class LiveSessions {
  readonly #slots = new Map<string, Slot>()
  #closed = false

  get(id: string): LiveSession | undefined {
    const session = this.#slots.get(id)?.session
    return session?.closing ? undefined : session
  }

  all(): Array<LiveSession> {
    return [...this.#slots.keys()].flatMap((id) => this.get(id) ?? [])
  }

  /** Waits while the session is opening or closing, then gives it if it is live. */
  settled(id: string): Effect.Effect<LiveSession | undefined> {
    return Effect.suspend(() => {
      const slot = this.#slots.get(id)
      const pending = slot?.session === undefined ? slot?.settled : slot.session.closing
      return pending === undefined ? Effect.succeed(slot?.session) : Effect.zipRight(pending, this.settled(id))
    })
  }

  closeAll(): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#closed = true
      const close = (id: string): Effect.Effect<void> =>
        Effect.flatMap(this.settled(id), (session) => session?.close("exit") ?? Effect.void)
      return Effect.forEach([...this.#slots.keys()], close, { concurrency: "unbounded", discard: true })
    })
  }

  /** Opens a session and hands it to `own`, with no gap for an interruption between. A failure undoes it all. */
  load<R>(
    host: SessionHost,
    request: LoadRequest,
    own: (session: LiveSession) => Effect.Effect<void, never, R>
  ): Effect.Effect<LiveSession, OpenError, R> {
    const { id, source } = request
    const loadInto = (
      slot: Slot,
      lifetime: Scope.CloseableScope,
      restore: Restore
    ): Effect.Effect<LiveSession, OpenError, R> => {
      let session: LiveSession | undefined
      const forget = Effect.sync(() => {
        this.#slots.delete(id)
        if (session) session.parts.parent?.children?.delete(session)
      })
      const build = Effect.flatMap(construct(host, request, lifetime), (made) =>
        bringUp((session = made.session), made.opened, source)
      )
      const undo = Effect.suspend(() => {
        if (session === undefined) return Scope.close(lifetime, Exit.void)
        const discard = source === "resume" ? Effect.void : Effect.ignore(host.store.delete(id))
        return Effect.zipRight(session.close(undefined), discard)
      })
      const handOver = (live: LiveSession): Effect.Effect<void, never, R> => {
        slot.session = live
        const { parent } = live.parts
        if (parent) (parent.children ??= new Set()).add(live)
        if (!live.turns.busy) return own(live)
        host.newDeadline.unsafeOpen()
        return Effect.zipRight(own(live), live.turns.wake())
      }
      return Scope.addFinalizer(lifetime, forget).pipe(
        Effect.zipRight(restore(host.requireOwner ? inOwnContextOrNone(build) : build)),
        Effect.onError(() => undo),
        Effect.tap(handOver),
        Effect.ensuring(Deferred.done(slot.settled, Exit.void))
      )
    }
    return Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(this.#reserve(id), (slot) =>
        Effect.flatMap(Scope.make(), (lifetime) => loadInto(slot, lifetime, restore))
      )
    )
  }

  #reserve(sessionId: string): Effect.Effect<Slot, SessionError> {
    if (this.#closed) return new SessionError({ reason: "closed", sessionId, message: "The host is shutting down." })
    if (this.#slots.has(sessionId)) {
      return new SessionError({ reason: "already-open", sessionId, message: `Session ${sessionId} is already open.` })
    }
    const slot: Slot = { session: undefined, settled: Deferred.unsafeMake(FiberId.none) }
    this.#slots.set(sessionId, slot)
    return Effect.succeed(slot)
  }
}
