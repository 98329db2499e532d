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
import { RequestDesk } from "../../services/Requests.js"
import { SessionError, type SessionHandle } from "../../services/Session.js"
import type { SessionHeader } from "../../services/SessionEvent.js"
import {
  type DelegateOptions,
  type ForkOptions,
  type OpenError,
  type OpenOptions,
  Sessions,
  type SessionsService
} from "../../services/Sessions.js"
import { SessionStore, type SessionSummary, type StoredSession, type StoreError } from "../../services/SessionStore.js"
import { Settings } from "../../services/Settings.js"
import { pendingIn } from "../shared/log/pendingIn.js"
import type { LiveSession } from "./LiveSession.js"
import { LiveSessions, type LoadRequest } from "./LiveSessions.js"
import { checkEvents } from "./log/storedLog.js"
import { makeGenerations } from "./mount/Generations.js"
import { mount } from "./mount/Mount.js"
import { entriesIn } from "./mount/Realms.js"
import { type FindParent, openDelegate, openFork, openNew, openResumed, snapshotOf } from "./opening.js"
import { applyChange, defaultKnobs } from "./permissionChanges.js"
import { HostRequests } from "./requests/HostRequests.js"
import type { SessionHost } from "./SessionRuntime.js"
import { removeKeptFolder } from "./TempFolder.js"

export type Requirements = Settings | SessionStore | Models | Attachments | Approval | Permissions | Presets | Notices

const notShared = [Scope.Scope.key, Tracer.ParentSpan.key, Layer.CurrentMemoMap.key]

const delegatorOf = ({ origin, parentSession }: SessionHeader): string | undefined =>
  origin === "subagent" ? parentSession : undefined

const isNotFound = (error: OpenError): boolean => error._tag === "StoreError" && error.reason === "not-found"

const makeService = (
  live: LiveSessions,
  { store, settings }: Pick<SessionHost, "store" | "settings">,
  requests: HostRequests,
  ready: Effect.Effect<SessionHost>
): SessionsService => {
  const load = <R>(
    request: LoadRequest,
    own: (session: LiveSession) => Effect.Effect<void, never, R>
  ): Effect.Effect<SessionHandle, OpenError, R> =>
    Effect.flatMap(ready, (host) => Effect.map(live.load(host, request, own), ({ handle }) => handle))

  const ownedByHost = (): Effect.Effect<void> => Effect.void
  const ownedByScope = (session: LiveSession): Effect.Effect<void, never, Scope.Scope> => {
    session.ownedByScope = true
    return Effect.addFinalizer(() => session.close("other", session.parts.parent ? "parent" : "disposed"))
  }

  const newSession = (options: OpenOptions<unknown>): LoadRequest => ({
    id: options.id ?? crypto.randomUUID(),
    source: options.cleared ? "clear" : "startup",
    open: (opening) => openNew(opening, options)
  })

  const read = (id: string): Effect.Effect<StoredSession, StoreError> => Effect.flatMap(store.read(id), checkEvents)

  const forked = (id: string, options: ForkOptions<unknown>): Effect.Effect<LoadRequest, StoreError> =>
    Effect.suspend(() => {
      const log = live.get(id)?.log
      return Effect.map(log ? Effect.succeed(snapshotOf(log)) : read(id), (source) => ({
        id: options.id ?? crypto.randomUUID(),
        source: "fork",
        open: (opening) => openFork(opening, source, options)
      }))
    })

  const resumed = (id: string, options: Parameters<typeof openResumed>[1], findParent: FindParent): LoadRequest => ({
    id,
    source: "resume",
    open: (opening) => openResumed(opening, options, findParent)
  })

  const liveParent: FindParent = (header) => Effect.sync(() => live.get(delegatorOf(header) ?? ""))

  const revivedParent: FindParent = (header) => {
    const id = delegatorOf(header)
    return id === undefined
      ? Effect.succeed(undefined)
      : Effect.zipRight(
          Effect.catchIf(revive(id), isNotFound, () => Effect.void),
          liveParent(header)
        )
  }

  const delegate = (parent: LiveSession, options: DelegateOptions): ReturnType<SessionsService["delegate"]> => {
    const { id = crypto.randomUUID(), fork } = options
    const open: LoadRequest["open"] = (opening) => openDelegate(opening, parent, options)
    const fresh = load({ id, source: fork ? "fork" : "startup", open }, ownedByScope)
    const itsParent: FindParent = (header) =>
      delegatorOf(header) === parent.handle.id
        ? Effect.succeed(parent)
        : new SessionError({
            reason: "invalid-option",
            sessionId: id,
            message: `Session ${id} is not a subagent of this one.`
          })
    if (options.id === undefined) return fresh
    return Effect.catchIf(load(resumed(id, {}, itsParent), ownedByScope), isNotFound, () => fresh)
  }

  const revive = (id: string): Effect.Effect<SessionHandle, OpenError> =>
    Effect.flatMap(live.settled(id), (session) =>
      session
        ? Effect.succeed(session.handle)
        : Effect.catchIf(
            load(resumed(id, {}, revivedParent), ownedByHost),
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
    start: ({ forkOf, ...options } = {}) =>
      Effect.flatMap(
        forkOf === undefined ? Effect.sync(() => newSession(options)) : forked(forkOf, options),
        (request) => load(request, ownedByHost)
      ),
    resume: (id, options = {}) => load(resumed(id, options, liveParent), ownedByScope),
    revive,
    fork: (id, options = {}) => Effect.flatMap(forked(id, options), (request) => load(request, ownedByScope)),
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
        return delegate(parent, options)
      }),
    get: (id) => Effect.sync(() => Option.fromNullable(live.get(id)?.handle)),
    live: Effect.sync(() => live.all().map(({ handle }) => handle)),
    list: (query) => store.list(query),
    pending: () => pendingIn(store),
    waiting: () => requests.all(),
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
        desk: Option.getOrUndefined(yield* Effect.serviceOption(RequestDesk)),
        newDeadline: yield* Effect.makeLatch(),
        clock: yield* Effect.clock
      }
      yield* applyChange(base, defaultKnobs, base.settings.permissions)

      const host = yield* Deferred.make<SessionHost>()
      const live = new LiveSessions()
      const requests = new HostRequests(live, base.store)
      const sessions = makeService(live, base, requests, Deferred.await(host))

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
      if (base.desk !== undefined) {
        base.desk.connect(requests)
        yield* Effect.forkScoped(requests.expireInTime(base.newDeadline))
      }
      yield* Deferred.succeed(host, { ...base, services, plugins, generations })
      return sessions
    })
  )
