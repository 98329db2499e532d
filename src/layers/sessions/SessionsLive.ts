import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import { servicesWhere } from "../../services/effect/serviceMap.js"
import { Approval } from "../../services/Approval.js"
import { Attachments } from "../../services/Attachments.js"
import { isSessionKey } from "../../services/Lifetime.js"
import { Models } from "../../services/Models.js"
import { Notices } from "../../services/Notices.js"
import type { SessionOutline } from "../../services/Outline.js"
import { type InvalidPermission, Permissions } from "../../services/Permissions.js"
import { type PresetError, Presets, type Row } from "../../services/Presets.js"
import { RequestDesk } from "../../services/Requests.js"
import { SessionError, type SessionHandle } from "../../services/Session.js"
import type { SessionHeader } from "../../services/SessionEvent.js"
import {
  type DelegateOptions,
  type ForkOptions,
  type ModelOrName,
  type OpenError,
  type OpenOptions,
  type OwnerOptions,
  Sessions,
  type FullSessionsService
} from "../../services/Sessions.js"
import { SessionStore, type StoredSession, type StoreError } from "../../services/SessionStore.js"
import { Settings } from "../../services/Settings.js"
import { hostRefs } from "../shared/effect/fiberState.js"
import { transactionKey } from "../shared/effect/outsideTransaction.js"
import { isSearch, searchIn } from "../shared/log/searchIn.js"
import { partialReads, wholeReads } from "../shared/log/pages.js"
import { pendingIn } from "../shared/log/pendingIn.js"
import type { LiveSession } from "./LiveSession.js"
import { LiveSessions, type LoadRequest } from "./LiveSessions.js"
import { checkEvents } from "./log/storedLog.js"
import { makeGenerations } from "./mount/Generations.js"
import { mount } from "./mount/Mount.js"
import { entriesIn } from "./mount/Realms.js"
import { type FindParent, openDelegate, openFork, openNew, openResumed, snapshotOf } from "./opening.js"
import { checkOwner, guardOwners, isVisibleTo, listOwned, readOwned } from "./owners.js"
import { applyChange, defaultKnobs } from "./permissionChanges.js"
import { HostRequests } from "./requests/HostRequests.js"
import type { SessionHost } from "./SessionRuntime.js"
import type { RebuildServices } from "./sessionServices.js"
import { openOrResume } from "./sharing.js"
import { removeKeptFolder } from "./TempFolder.js"

export type Requirements = Settings | SessionStore | Models | Attachments | Approval | Permissions | Presets | Notices

export interface Options {
  readonly requireOwner?: boolean | undefined
  readonly sessionServices?: RebuildServices | undefined
}

const notShared = [Scope.Scope.key, Tracer.ParentSpan.key, Layer.CurrentMemoMap.key, transactionKey]

const delegatorOf = ({ origin, parentSession }: SessionHeader): string | undefined =>
  origin === "subagent" ? parentSession : undefined

const isNotFound = (error: OpenError): boolean => error._tag === "StoreError" && error.reason === "not-found"

const makeService = (
  live: LiveSessions,
  { store, settings }: Pick<SessionHost, "store" | "settings">,
  requests: HostRequests,
  ready: Effect.Effect<SessionHost>
): FullSessionsService => {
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

  const newSession = (options: OpenOptions<unknown, ModelOrName>): LoadRequest => ({
    id: options.id ?? crypto.randomUUID(),
    source: options.cleared ? "clear" : "startup",
    open: (opening) => openNew(opening, options)
  })

  const read = (id: string, options?: OwnerOptions): Effect.Effect<StoredSession, StoreError> =>
    Effect.flatMap(readOwned(store, id, options?.owner), checkEvents)

  const whole = wholeReads(read)

  const outline = (id: string, options?: OwnerOptions): Effect.Effect<SessionOutline, StoreError> =>
    Effect.flatMap(partialReads(store)?.outline(id) ?? Effect.succeed(undefined), (found) =>
      found ? Effect.as(checkOwner(options?.owner, found.header), found) : whole.outline(id, options)
    )

  const page: FullSessionsService["page"] = (id, { from, last, owner }) =>
    Effect.flatMap(partialReads(store)?.page(id, from, last) ?? Effect.succeed(undefined), (found) =>
      found ? Effect.zipRight(checkOwner(owner, found.header), checkEvents(found)) : whole.page(id, { from, owner })
    )

  /** Checks the session's owner. Run it first, so that another owner cannot disturb the session or learn of it. */
  const checkOwned = (id: string, owner: string | undefined): Effect.Effect<void, StoreError> =>
    Effect.suspend(() => {
      if (owner === undefined) return Effect.void
      const header = live.get(id)?.log.header
      return header ? checkOwner(owner, header) : readOwned(store, id, owner)
    })

  const forked = (id: string, options: ForkOptions<unknown, ModelOrName>): Effect.Effect<LoadRequest, StoreError> =>
    Effect.suspend(() => {
      const log = live.get(id)?.log
      const original = log ? Effect.as(checkOwner(options.owner, log.header), snapshotOf(log)) : read(id, options)
      return Effect.map(original, (source) => ({
        id: options.id ?? crypto.randomUUID(),
        source: "fork",
        open: (opening) => openFork(opening, source, options)
      }))
    })

  const resume = <R>(
    id: string,
    options: Parameters<typeof openResumed>[1],
    findParent: FindParent,
    own: (session: LiveSession) => Effect.Effect<void, never, R>
  ): Effect.Effect<SessionHandle, OpenError, R> =>
    Effect.zipRight(
      checkOwned(id, options.owner),
      load({ id, source: "resume", open: (opening) => openResumed(opening, options, findParent) }, own)
    )

  const liveParent: FindParent = (header) =>
    Effect.sync(() => {
      const parent = live.get(delegatorOf(header) ?? "")
      return parent?.log.header.owner === header.owner ? parent : undefined
    })

  const revivedParent =
    (options: OwnerOptions): FindParent =>
    (header) => {
      const id = delegatorOf(header)
      return id === undefined
        ? Effect.succeed(undefined)
        : Effect.zipRight(
            Effect.catchIf(revive(id, options), isNotFound, () => Effect.void),
            liveParent(header)
          )
    }

  const delegate = (parent: LiveSession, options: DelegateOptions): ReturnType<FullSessionsService["delegate"]> => {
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
    return Effect.catchIf(
      resume(id, { owner: parent.log.header.owner }, itsParent, ownedByScope),
      isNotFound,
      () => fresh
    )
  }

  const revive = (id: string, { owner }: OwnerOptions = {}): Effect.Effect<SessionHandle, OpenError> =>
    Effect.flatMap(live.settled(id), (session) =>
      session
        ? Effect.as(checkOwner(owner, session.log.header), session.handle)
        : Effect.catchIf(
            resume(id, { owner, revived: true }, revivedParent({ owner }), ownedByHost),
            (error) => error._tag === "SessionError" && error.reason === "already-open",
            () => revive(id, { owner })
          )
    )

  /** Deletes the session's log and its subagents' logs, which hold parts of the conversation. Forks are kept. */
  const remove = (id: string, owner: string | undefined): Effect.Effect<void, StoreError> =>
    Effect.gen(function* () {
      const children = yield* listOwned(store, { subagents: true, owner, parent: id })
      yield* store.delete(id)
      yield* removeKeptFolder(settings.home, id)
      for (const child of children) if (child.header && delegatorOf(child.header) === id) yield* remove(child.id, owner)
    })

  return {
    open: (options = {}) => Effect.suspend(() => load(newSession(options), ownedByScope)),
    start: ({ forkOf, ...options } = {}) =>
      Effect.flatMap(
        forkOf === undefined ? Effect.sync(() => newSession(options)) : forked(forkOf, options),
        (request) => load(request, ownedByHost)
      ),
    resume: (id, options = {}) => resume(id, options, liveParent, ownedByScope),
    openOrResume: (id, options = {}) =>
      openOrResume(live, id, options, {
        stored: (own) => {
          const { title: _, ...changes } = options
          return resume(id, changes, liveParent, own)
        },
        fresh: (own) => load(newSession({ ...options, id }), own)
      }),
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
    get: (id: string, options?: OwnerOptions) =>
      Effect.sync(() =>
        Option.filter(Option.fromNullable(live.get(id)?.handle), ({ header }) => isVisibleTo(options?.owner, header))
      ),
    live: Effect.sync(() => live.all().map(({ handle }) => handle)),
    list: (query) => (query && isSearch(query) ? searchIn(store, query) : listOwned(store, query)),
    pending: () => pendingIn(store),
    waiting: (options) => requests.all(options?.owner),
    read,
    outline,
    page,
    delete: (id: string, { owner }: OwnerOptions = {}) =>
      checkOwned(id, owner).pipe(
        // `checkOwned` reports a damaged log only to its owner, who may still delete it.
        Effect.catchIf(
          ({ reason }) => reason === "damaged",
          () => Effect.void
        ),
        Effect.zipRight(live.settled(id)),
        Effect.flatMap((session) => session?.close("other") ?? Effect.void),
        Effect.zipRight(remove(id, owner))
      )
  }
}

/** `hostRows` are mounted at once, for every session. Plugins see every service that this Layer is given. */
export const layer = (
  hostRows: ReadonlyArray<Row>,
  { requireOwner = false, sessionServices }: Options = {}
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
        clock: yield* Effect.clock,
        refs: yield* hostRefs(requireOwner),
        requireOwner,
        sessionServices
      }
      yield* applyChange(base, defaultKnobs, base.settings.permissions)

      const host = yield* Deferred.make<SessionHost>()
      const live = new LiveSessions()
      const requests = new HostRequests(live, base.store)
      const sessions = guardOwners(makeService(live, base, requests, Deferred.await(host)), requireOwner)

      const context = yield* Effect.context<never>()
      const services = new Map<string, unknown>(
        servicesWhere(context, (key) => !isSessionKey(key) && !notShared.includes(key))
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
