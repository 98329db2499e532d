import * as Effect from "effect/Effect"
import type { FullSessionsService, OwnerOptions } from "../../../services/Sessions.js"
import type { LogPage, PartialReads, SessionStoreService, StoreError } from "../../../services/SessionStore.js"
import { outlineAfter } from "./outline.js"

/**
 * The store's partial reads, unless a program has replaced its `read`, as to decrypt. They would bypass that `read`.
 */
export const partialReads = ({ partial, read }: SessionStoreService): PartialReads | undefined =>
  partial?.of === read ? partial : undefined

/** Outlines and pages that are worked out from whole logs, for when nothing can read a part of one. */
export const wholeReads = (
  read: (id: string, options: OwnerOptions | undefined) => ReturnType<SessionStoreService["read"]>
): Pick<FullSessionsService, "outline" | "page"> => ({
  outline: (id: string, options?: OwnerOptions) =>
    Effect.map(read(id, options), ({ header, events }) => outlineAfter(header, events)),
  page: (id, { from, owner }) =>
    Effect.map(read(id, { owner }), ({ header, events }) => ({ header, events: events.slice(from) }))
})

/** Folds over a stored log a page at a time, the last of which is empty. */
export const foldPages = <A>(
  sessions: Pick<FullSessionsService, "page">,
  id: string,
  start: A,
  fold: (sum: A, page: LogPage) => A
): Effect.Effect<A, StoreError> =>
  Effect.gen(function* () {
    let [sum, from] = [start, 0]
    let last: LogPage | undefined
    do {
      last = yield* sessions.page(id, { from, last })
      sum = fold(sum, last)
      from += last.events.length
    } while (last.events.length > 0)
    return sum
  })
