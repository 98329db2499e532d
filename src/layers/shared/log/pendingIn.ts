import * as Effect from "effect/Effect"
import { foldPending, isDurable, nothingPending, type Pending } from "../../../services/Pending.js"
import type { SessionEvent, SessionHeader } from "../../../services/SessionEvent.js"
import type { PendingSession, SessionStoreService, StoreError } from "../../../services/SessionStore.js"
import type { Waiting } from "../../../services/Waiting.js"
import { isSound } from "./isSound.js"

const bearsOnPending =
  /^(turn\/(start|paused)|approval\/(asked|decided)|request\/(opened|closed|waiting)|agent\/inbox\/spliced)$/

export const isPending = ({ requests, answered, promised, owed, pausedAt }: Pending): boolean =>
  requests.length + answered.length + promised.length > 0 || (owed ?? pausedAt) !== undefined

/**
 * Whether a session waits for a person, or has a person's answer or message still to act on. Its log is never pruned.
 */
export const awaitsSomeone = ({ requests, answered, promised }: Pending): boolean =>
  requests.some(isDurable) || answered.length + promised.length > 0

/** The requests that can be answered while their session is not loaded. A relayed one is listed as its parent's. */
export const storedRequests = ({ requests }: Pending): Array<Waiting> =>
  requests.filter((open) => isDurable(open) && !open.parked?.relayed).map(({ waiting }) => waiting)

/** Folds stored events, skipping any that are invalid or that a fork copied from its parent. */
export const pendingAfter = (
  header: SessionHeader,
  events: ReadonlyArray<SessionEvent>,
  from: Pending = nothingPending
): Pending =>
  events.reduce((pending, event) => {
    const matters = event.seq >= (header.seedLength ?? 0) && (isPending(pending) || bearsOnPending.test(event.type))
    return matters && isSound(event) ? foldPending(pending, event, header) : pending
  }, from)

/** From the store's index, or for a store that has none, from every log that can be read. */
export const pendingIn = (
  store: Pick<SessionStoreService, "pending" | "list" | "read">
): Effect.Effect<ReadonlyArray<PendingSession>, StoreError> =>
  store.pending ??
  store.list({ subagents: true }).pipe(
    Effect.flatMap(
      Effect.forEach(({ id }) =>
        store.read(id).pipe(
          Effect.map(({ header, events }) => [{ header, pending: pendingAfter(header, events) }]),
          Effect.catchIf(
            ({ reason }) => reason === "damaged" || reason === "not-found",
            () => Effect.succeed([])
          )
        )
      )
    ),
    Effect.map((all) => all.flat().filter(({ pending }) => isPending(pending)))
  )
