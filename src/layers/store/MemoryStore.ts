import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { is, type SessionEvent, type SessionHeader } from "../../services/SessionEvent.js"
import { type Claim, SessionStore, type SessionStoreService, type StoreError } from "../../services/SessionStore.js"
import { holdInScope } from "../shared/effect/holdInScope.js"
import { awaitsSomeone, isPending } from "../shared/log/pendingIn.js"
import { outlineOf, type Reading, readOn } from "./index/reading.js"
import { pageOf } from "./listing.js"
import { refuse } from "./refusals.js"

export interface Stored {
  readonly header: SessionHeader
  readonly events: Array<SessionEvent>
  epoch: number
  claimed: boolean
  /** What was folded from the events, as of the last time that it was needed. */
  reading?: Reading
}

const eventsInPage = 256

const readingOf = (stored: Stored): Reading => {
  const { header, events, reading } = stored
  if (reading?.nextSeq === events.length) return reading
  return (stored.reading = readOn(header, events.slice(reading?.nextSeq), reading))
}

const delegatorOf = ({ header }: Stored): string | undefined =>
  header.origin === "subagent" ? header.parentSession : undefined

/** Past `maxClosed`, the session that was closed first is forgotten, with its subagents. */
export const make = (logs: Map<string, Stored> = new Map(), maxClosed = Infinity): SessionStoreService => {
  let epochs = 0
  /** In the order of their closing, and without subagents, which count with their parents. */
  const closed = new Set<Stored>()

  const familyOf = (stored: Stored, subagents: ReadonlyArray<Stored>): Array<Stored> => [
    stored,
    ...subagents.filter((each) => delegatorOf(each) === stored.header.id).flatMap((each) => familyOf(each, subagents))
  ]

  const close = (stored: Stored): void => {
    stored.claimed = false
    if (maxClosed === Infinity || logs.has(delegatorOf(stored) ?? "")) return
    closed.add(stored)
    if (closed.size <= maxClosed) return
    const subagents = [...logs.values()].filter((each) => delegatorOf(each) !== undefined)
    for (const oldest of closed) {
      if (closed.size <= maxClosed) break
      const family = familyOf(oldest, subagents)
      // A session that is in use or waiting is kept, and does not count towards the cap until it is next closed.
      closed.delete(oldest)
      if (family.some((each) => each.claimed || awaitsSomeone(readingOf(each).pending))) continue
      for (const { header } of family) logs.delete(header.id)
    }
  }

  const find = (id: string): Effect.Effect<Stored, StoreError> =>
    Effect.suspend(() => {
      const stored = logs.get(id)
      return stored ? Effect.succeed(stored) : refuse("not-found", id)
    })

  const unclaimed = (id: string): Effect.Effect<Stored, StoreError> =>
    Effect.filterOrFail(
      find(id),
      (stored) => !stored.claimed,
      () => refuse("locked", id)
    )

  const hold = (found: Effect.Effect<Stored, StoreError>): Effect.Effect<Claim, StoreError, Scope.Scope> =>
    holdInScope(
      Effect.tap(found, (stored) => {
        stored.claimed = true
        closed.delete(stored)
      }),
      (stored) => Effect.sync(() => close(stored))
    ).pipe(
      Effect.map((stored) => ({
        header: stored.header,
        events: stored.events.slice(),
        epoch: (stored.epoch = ++epochs)
      }))
    )

  const read: SessionStoreService["read"] = (id) =>
    Effect.map(find(id), ({ header, events }) => ({ header, events: events.slice() }))

  return {
    create: ({ header, events }) =>
      hold(
        Effect.suspend(() => {
          if (logs.has(header.id)) return refuse("exists", header.id)
          const stored = { header, events: events.slice(), epoch: 0, claimed: true }
          logs.set(header.id, stored)
          return Effect.succeed(stored)
        })
      ),
    claim: (id) => hold(unclaimed(id)),
    append: (id, { epoch, expectedSeq }, events) =>
      Effect.suspend(() => {
        const stored = logs.get(id)
        if (!stored?.claimed || stored.epoch !== epoch || stored.events.length !== expectedSeq) {
          return refuse("fenced", id)
        }
        for (const event of events) stored.events.push(event)
        return Effect.void
      }),
    pending: Effect.sync(() =>
      [...logs.values()].flatMap((stored) => {
        const { pending } = readingOf(stored)
        return isPending(pending) ? [{ header: stored.header, pending }] : []
      })
    ),
    read,
    partial: {
      of: read,
      outline: (id) => Effect.map(find(id), (stored) => outlineOf(stored.header, readingOf(stored))),
      page: (id, from) =>
        Effect.map(find(id), ({ header, events }) => ({ header, events: events.slice(from, from + eventsInPage) }))
    },
    list: (query) =>
      Effect.sync(() =>
        pageOf(
          [...logs.values()].map(({ header, events }) => ({
            id: header.id,
            header,
            updatedAt: events.at(-1)?.time ?? header.createdAt,
            title: events.findLast((event) => is(event, "session/title"))?.data.title
          })),
          query
        )
      ),
    delete: (id) =>
      Effect.map(unclaimed(id), (stored) => {
        closed.delete(stored)
        logs.delete(id)
      })
  }
}

/** Logs last until they are deleted, or the host closes. */
export const layer: Layer.Layer<SessionStore> = Layer.sync(SessionStore, make)

export const layerCapped = (maxClosed: number | undefined): Layer.Layer<SessionStore> =>
  Layer.sync(SessionStore, () => make(new Map(), maxClosed))
