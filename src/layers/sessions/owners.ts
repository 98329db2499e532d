// Who may see which session. A custom store may ignore owners, so the checks here never rely on the store.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Session, SessionError } from "../../services/Session.js"
import type { SessionHeader } from "../../services/SessionEvent.js"
import type { ById, OwnerOptions, FullSessionsService } from "../../services/Sessions.js"
import {
  type SessionQuery,
  type SessionStoreService,
  type SessionSummary,
  type StoredSession,
  StoreError
} from "../../services/SessionStore.js"

type Owner = string | undefined

/** A caller who names no owner sees every session. */
export const isVisibleTo = (owner: Owner, header: SessionHeader | undefined): boolean =>
  owner === undefined || header?.owner === owner

export const notFound = (sessionId: string): StoreError =>
  new StoreError({ reason: "not-found", sessionId, message: `Session ${sessionId} does not exist.` })

export const checkOwner = (owner: Owner, header: SessionHeader): Effect.Effect<void, StoreError> =>
  isVisibleTo(owner, header) ? Effect.void : notFound(header.id)

export const listOwned = (
  store: SessionStoreService,
  query?: SessionQuery
): Effect.Effect<ReadonlyArray<SessionSummary>, StoreError> => {
  if (query?.owner === undefined) return store.list(query)
  const { offset = 0, limit, ...filter } = query
  const end = limit === undefined ? undefined : offset + limit
  const isOwn = ({ header }: SessionSummary): boolean => isVisibleTo(query.owner, header)
  return store.list({ ...filter, limit: end }).pipe(
    // Another owner's session in the page means that the store does not filter by owner. Then list them all.
    Effect.flatMap((first) => (end === undefined || first.every(isOwn) ? Effect.succeed(first) : store.list(filter))),
    Effect.map((all) => all.filter(isOwn).slice(offset, end))
  )
}

/** Someone else's log fails exactly as a missing one does, even if it is damaged. */
export const readOwned = (
  store: SessionStoreService,
  id: string,
  owner: Owner
): Effect.Effect<StoredSession, StoreError> => {
  if (owner === undefined) return store.read(id)
  return Effect.matchEffect(store.read(id), {
    onSuccess: (stored) => Effect.as(checkOwner(owner, stored.header), stored),
    onFailure: (error) => {
      if (error.reason !== "damaged") return error.reason === "not-found" ? notFound(id) : error
      return Effect.flatMap(listOwned(store, { owner, subagents: true }), (own) =>
        own.some((summary) => summary.id === id) ? error : notFound(id)
      )
    }
  })
}

const ownerOfCurrentSession = Effect.map(
  Effect.serviceOption(Session),
  (session) => Option.getOrUndefined(session)?.header.owner
)

const refuse = (message: string): SessionError => new SessionError({ reason: "invalid-option", sessionId: "", message })

/** Fills in the options' owner. `options` may be the index that `Effect.forEach` passes, which counts as no owner. */
const withOwner = <Options extends OwnerOptions>(
  call: string,
  options: Options | undefined,
  { required, implied }: { readonly required: boolean; readonly implied: Effect.Effect<Owner> }
): Effect.Effect<Partial<Options> & OwnerOptions, SessionError> =>
  Effect.flatMap(implied, (own) => {
    const given: Partial<Options> = options ?? {}
    const owner: unknown = given.owner === undefined ? own : given.owner
    if (typeof owner === "string" && owner !== "") return Effect.succeed({ ...given, owner })
    if (owner !== undefined) return refuse(`Sessions.${call}: an owner must be a string that is not empty.`)
    if (!required) return Effect.succeed(given)
    return refuse(
      `Sessions.${call} needs an owner, since this host has requireOwner. Give { owner }, or use Sessions.acrossOwners.`
    )
  })

/** Fills in each call's owner, and refuses a call that lacks one under `requireOwner`. `sessions` does the checking. */
const guarded = (sessions: FullSessionsService, requireOwner: boolean, acrossOwners: boolean): FullSessionsService => {
  const implied = acrossOwners ? Effect.succeed(undefined) : ownerOfCurrentSession
  const toCreate = { implied, required: requireOwner }
  const toFind = { implied, required: requireOwner && !acrossOwners }
  // These calls have no `SessionError` among their errors, and a missing owner is a fault in the program.
  const owned = <Options extends OwnerOptions>(
    call: string,
    options?: Options
  ): Effect.Effect<Partial<Options> & OwnerOptions> => Effect.orDie(withOwner(call, options, toFind))
  const byId =
    <A, E>(call: string, run: ById<Effect.Effect<A, E>>): ById<Effect.Effect<A, E>> =>
    (id: string, options?: OwnerOptions) =>
      Effect.flatMap(owned(call, options), (given) => run(id, given))
  const onlyOwn = <A extends { readonly header: SessionHeader }, E>(
    call: string,
    all: Effect.Effect<ReadonlyArray<A>, E>
  ): Effect.Effect<ReadonlyArray<A>, E> =>
    Effect.zipWith(owned(call), all, ({ owner }, found) => found.filter(({ header }) => isVisibleTo(owner, header)))

  return {
    open: (options) => Effect.flatMap(withOwner("open", options, toCreate), sessions.open),
    start: (options) =>
      Effect.flatMap(withOwner("start", options, options?.forkOf === undefined ? toCreate : toFind), sessions.start),
    openOrResume: (id, options) =>
      Effect.flatMap(withOwner("openOrResume", options, toCreate), (given) => sessions.openOrResume(id, given)),
    resume: (id, options) =>
      Effect.flatMap(withOwner("resume", options, toFind), (given) => sessions.resume(id, given)),
    fork: (id, options) => Effect.flatMap(withOwner("fork", options, toFind), (given) => sessions.fork(id, given)),
    revive: (id: string, options?: OwnerOptions) =>
      Effect.flatMap(withOwner("revive", options, toFind), (given) => sessions.revive(id, given)),
    delegate: sessions.delegate,
    get: byId("get", sessions.get),
    read: byId("read", sessions.read),
    outline: byId("outline", sessions.outline),
    page: (id, options) =>
      Effect.flatMap(owned("page", options), (given) => sessions.page(id, { ...options, ...given })),
    delete: byId("delete", sessions.delete),
    list: (query) => Effect.flatMap(owned("list", query), sessions.list),
    waiting: (options) => Effect.flatMap(owned("waiting", options), sessions.waiting),
    live: onlyOwn("live", sessions.live),
    pending: () => onlyOwn("pending", sessions.pending())
  }
}

/**
 * Adds the owner checks. `acrossOwners` is not enumerable, so a wrapper made as `{ ...sessions, start }` does not copy
 * it, and callers cannot use it to bypass that wrapper.
 */
export const guardOwners = (sessions: FullSessionsService, requireOwner: boolean): FullSessionsService =>
  Object.defineProperty(guarded(sessions, requireOwner, false), "acrossOwners", {
    value: guarded(sessions, requireOwner, true)
  })
