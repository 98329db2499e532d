import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { Pending } from "../../services/Pending.js"
import { is, type SessionEvent, type SessionHeader } from "../../services/SessionEvent.js"
import { type Claim, SessionStore, type SessionStoreService, type StoreError } from "../../services/SessionStore.js"
import { holdInScope } from "../shared/effect/holdInScope.js"
import { isPending, pendingAfter } from "../shared/log/pendingIn.js"
import { pageOf } from "./listing.js"
import { refuse } from "./refusals.js"

export interface Stored {
  readonly header: SessionHeader
  readonly events: Array<SessionEvent>
  epoch: number
  claimed: boolean
  /** What was pending after the first `length` events, when that was last asked. */
  indexed?: { readonly length: number; readonly pending: Pending }
}

export const make = (logs: Map<string, Stored> = new Map()): SessionStoreService => {
  let epochs = 0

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
      Effect.tap(found, (stored) => void (stored.claimed = true)),
      (stored) => Effect.sync(() => (stored.claimed = false))
    ).pipe(
      Effect.map((stored) => ({
        header: stored.header,
        events: stored.events.slice(),
        epoch: (stored.epoch = ++epochs)
      }))
    )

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
        const { header, events, indexed } = stored
        const pending = pendingAfter(header, events.slice(indexed?.length), indexed?.pending)
        stored.indexed = { length: events.length, pending }
        return isPending(pending) ? [{ header, pending }] : []
      })
    ),
    read: (id) => Effect.map(find(id), ({ header, events }) => ({ header, events: events.slice() })),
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
    delete: (id) => Effect.map(unclaimed(id), () => void logs.delete(id))
  }
}

/** Logs last until they are deleted, or the host closes. */
export const layer: Layer.Layer<SessionStore> = Layer.sync(SessionStore, make)
