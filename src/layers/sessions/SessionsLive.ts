import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import { Approval } from "../../services/Approval.js"
import { Attachments } from "../../services/Attachments.js"
import { isSessionKey } from "../../services/Lifetime.js"
import { Models } from "../../services/Models.js"
import { Notices } from "../../services/Notices.js"
import { type InvalidPermission, Permissions } from "../../services/Permissions.js"
import { type PresetError, Presets, type Row } from "../../services/Presets.js"
import { SessionError, type SessionHandle } from "../../services/Session.js"
import { type OpenError, type OpenOptions, Sessions, type SessionsService } from "../../services/Sessions.js"
import { SessionStore, type SessionSummary, type StoredSession, type StoreError } from "../../services/SessionStore.js"
import { Settings } from "../../services/Settings.js"
import type { LiveSession } from "./LiveSession.js"
import { LiveSessions, type LoadRequest } from "./LiveSessions.js"
import { checkEvents } from "./log/storedLog.js"
import { makeGenerations } from "./mount/Generations.js"
import { mount } from "./mount/Mount.js"
import { entriesIn } from "./mount/Realms.js"
import { openDelegate, openFork, openNew, openResumed, snapshotOf } from "./opening.js"
import { applyChange, defaultKnobs } from "./permissionChanges.js"
import type { SessionHost } from "./SessionRuntime.js"
import { removeKeptFolder } from "./TempFolder.js"

export type Requirements = Settings | SessionStore | Models | Attachments | Approval | Permissions | Presets | Notices

const notShared = [Scope.Scope.key, Tracer.ParentSpan.key, Layer.CurrentMemoMap.key]

const makeService = (
  live: LiveSessions,
  { store, settings }: Pick<SessionHost, "store" | "settings">,
  ready: Effect.Effect<SessionHost>
): SessionsService => {
  const load = <R>(
    request: LoadRequest,
    own: (session: LiveSession) => Effect.Effect<void, never, R>
  ): Effect.Effect<SessionHandle, OpenError, R> =>
    Effect.flatMap(ready, (host) => Effect.map(live.load(host, request, own), ({ handle }) => handle))

  const ownedByHost = (): Effect.Effect<void> => Effect.void
  const ownedByScope = (session: LiveSession): Effect.Effect<void, never, Scope.Scope> =>
    Effect.addFinalizer(() => session.close("other", session.parts.parent ? "parent" : "disposed"))

  const newSession = (options: OpenOptions<unknown>): LoadRequest => ({
    id: options.id ?? crypto.randomUUID(),
    source: options.cleared ? "clear" : "startup",
    limits: options.limits,
    open: (opening) => openNew(opening, options)
  })

  const read = (id: string): Effect.Effect<StoredSession, StoreError> => Effect.flatMap(store.read(id), checkEvents)

  const revive = (id: string): Effect.Effect<SessionHandle, OpenError> =>
    Effect.flatMap(live.settled(id), (session) =>
      session
        ? Effect.succeed(session.handle)
        : Effect.catchIf(
            load({ id, source: "resume", open: (opening) => openResumed(opening, {}) }, ownedByHost),
            (error) => error._tag === "SessionError" && error.reason === "already-open",
            () => revive(id)
          )
    )

  /** Its subagents' logs go too, since they hold parts of the conversation. A fork is a session in its own right. */
  const remove = (id: string, all: ReadonlyArray<SessionSummary>): Effect.Effect<void, StoreError> => {
    const children = all.filter(({ header }) => header?.origin === "subagent" && header.parentSession === id)
    return store
      .delete(id)
      .pipe(
        Effect.zipRight(removeKeptFolder(settings.home, id)),
        Effect.zipRight(Effect.forEach(children, (child) => remove(child.id, all), { discard: true }))
      )
  }

  return {
    open: (options = {}) => Effect.suspend(() => load(newSession(options), ownedByScope)),
    start: (options = {}) => Effect.suspend(() => load(newSession(options), ownedByHost)),
    resume: (id, options = {}) =>
      load(
        { id, source: "resume", limits: options.limits, open: (opening) => openResumed(opening, options) },
        ownedByScope
      ),
    revive,
    fork: (id, options = {}) =>
      Effect.gen(function* () {
        const log = live.get(id)?.log
        const source = log ? snapshotOf(log) : yield* read(id)
        const open: LoadRequest["open"] = (opening) => openFork(opening, source, options)
        return yield* load(
          { id: options.id ?? crypto.randomUUID(), source: "fork", limits: options.limits, open },
          ownedByScope
        )
      }),
    delegate: (handle, options = {}) =>
      Effect.suspend(() => {
        const parent = live.get(handle.id)
        if (parent?.handle !== handle) {
          return new SessionError({
            reason: "closed",
            sessionId: handle.id,
            message: `Session ${handle.id} is not live.`
          })
        }
        const open: LoadRequest["open"] = (opening) => openDelegate(opening, parent, options)
        return load({ id: crypto.randomUUID(), source: options.fork ? "fork" : "startup", parent, open }, ownedByScope)
      }),
    get: (id) => Effect.sync(() => Option.fromNullable(live.get(id)?.handle)),
    live: Effect.sync(() => live.all().map(({ handle }) => handle)),
    list: (query) => store.list(query),
    read,
    delete: (id) =>
      Effect.flatMap(live.settled(id), (session) => session?.close("other") ?? Effect.void).pipe(
        Effect.zipRight(store.list({ subagents: true })),
        Effect.flatMap((all) => remove(id, all))
      )
  }
}

/** `hostRows` are mounted at once, for every session. Plugins see every service that this Layer is given. */
export const layer = (
  hostRows: ReadonlyArray<Row>
): Layer.Layer<Sessions, PresetError | InvalidPermission, Requirements> =>
  Layer.scoped(
    Sessions,
    Effect.gen(function* () {
      const base = {
        settings: yield* Settings,
        store: yield* SessionStore,
        models: yield* Models,
        attachments: yield* Attachments,
        approval: yield* Approval,
        permissions: yield* Permissions,
        notices: yield* Notices,
        clock: yield* Effect.clock
      }
      yield* applyChange(base, defaultKnobs, base.settings.permissions)

      const host = yield* Deferred.make<SessionHost>()
      const live = new LiveSessions()
      const sessions = makeService(live, base, Deferred.await(host))

      const context = yield* Effect.context<never>()
      const services = new Map<string, unknown>(
        [...context.unsafeMap].filter(([key]) => !isSessionKey(key) && !notShared.includes(key))
      ).set(Sessions.key, sessions)
      const plugins = yield* mount(undefined, hostRows, { ...base, services })
      const generations = yield* makeGenerations(yield* Presets, {
        ...base,
        services: new Map([...services, ...entriesIn({}, plugins.provided)])
      })
      yield* Effect.addFinalizer(() => live.closeAll())
      yield* Deferred.succeed(host, { ...base, services, plugins, generations })
      return sessions
    })
  )
