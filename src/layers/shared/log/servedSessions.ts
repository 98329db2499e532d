import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { type FullSessionsService, Sessions } from "../../../services/Sessions.js"
import { wholeReads } from "./pages.js"
import { pendingIn, storedRequests } from "./pendingIn.js"

/** What a server asks of stored sessions, worked out from whole logs. Slow, but it needs only `list` and `read`. */
const fromWholeLogs = ({
  list,
  read
}: FullSessionsService): Pick<FullSessionsService, "outline" | "page" | "pending" | "waiting"> => ({
  ...wholeReads(read),
  pending: () => pendingIn({ list, read }),
  waiting: ({ owner } = {}) =>
    Effect.zipWith(pendingIn({ list, read }), Clock.currentTimeMillis, (sessions, now) =>
      sessions
        .filter(({ header }) => owner === undefined || header.owner === owner)
        .flatMap(({ pending }) => storedRequests(pending))
        .filter(({ expiresAt }) => expiresAt > now)
        .sort((a, b) => a.askedAt - b.askedAt)
    )
})

/** `Sessions.acrossOwners` for a server. It also works over a `Sessions` wrapper that has only the methods of 0.1. */
export const servedSessions: Effect.Effect<FullSessionsService, never, Sessions> = Effect.zipWith(
  Sessions,
  Sessions.acrossOwners,
  (provided, full) => {
    const given = provided.acrossOwners ?? provided
    const slow = fromWholeLogs(full)
    return {
      ...full,
      outline: given.outline ?? slow.outline,
      page: given.page ?? slow.page,
      pending: given.pending ?? slow.pending,
      waiting: given.waiting ?? slow.waiting
    }
  }
)
