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
    return Effect.uninterruptibleMask((restore) =>
      Effect.gen(this, function* () {
        const slot = yield* this.#reserve(id)
        const lifetime = yield* Scope.make()
        let session: LiveSession | undefined
        const forget = Effect.sync(() => {
          this.#slots.delete(id)
          if (session) session.parts.parent?.children?.delete(session)
        })
        yield* Scope.addFinalizer(lifetime, forget)

        const build = Effect.gen(function* () {
          const given = yield* openerServices
          const presetScope = yield* subScope(lifetime)
          const opening = { host, id, services: given, lifetime, presetScope }
          const { log, generation, services, model, change, parent } = yield* request.open(opening)
          const limits = limitsOf(host.settings.limits, log.state.limits, parent?.parts.limits)
          const scopes = {
            lifetime,
            presetScope,
            hostScope: yield* subScope(lifetime),
            scope: yield* subScope(lifetime)
          }
          const live = (session = new LiveSession({
            host,
            log,
            generation,
            services,
            givenModel: model.given,
            limits,
            parent,
            ...scopes
          }))
          const goesOn = source === "resume" || source === "fork"
          const unchanged = goesOn && !differsFromLog(log, model) && limits.maxCost === undefined
          if (model.name !== undefined && !unchanged) yield* checkModel(live, model.name)
          logModel(log, model)
          if (source === "resume") {
            live.inbox.restore()
            live.turns.restore()
          }
          if (change) yield* live.handle.setPermissions(change)
          // Work that a plugin restarts on resume must not get the turn services of whoever loaded the session.
          yield* source === "resume" ? withTurnServices(live.start(source)) : live.start(source)
          if (parent) yield* parent.checkOpen()
          return live
        })
        const undo = Effect.suspend(() => {
          if (session === undefined) return Scope.close(lifetime, Exit.void)
          const discard = source === "resume" ? Effect.void : Effect.ignore(host.store.delete(id))
          return Effect.zipRight(session.close(undefined), discard)
        })

        return yield* restore(host.requireOwner ? inOwnContextOrNone(build) : build).pipe(
          Effect.onError(() => undo),
          Effect.tap((live) => {
            slot.session = live
            const { parent } = live.parts
            if (parent) (parent.children ??= new Set()).add(live)
            if (!live.turns.busy) return own(live)
            host.newDeadline.unsafeOpen()
            return Effect.zipRight(own(live), live.turns.wake())
          }),
          Effect.ensuring(Deferred.done(slot.settled, Exit.void))
        )
      })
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
