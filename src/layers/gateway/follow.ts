import { setImmediate } from "node:timers/promises"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { WatchedEvent } from "../../services/Progress.js"
import type { SessionHandle } from "../../services/Session.js"
import type { SessionHeader } from "../../services/SessionEvent.js"
import { type LogPage, StoreError } from "../../services/SessionStore.js"
import type { GatewayState } from "./handlers.js"

const lookEvery = "200 millis"
/** How often a stored log is checked again: another process may write it, or load and unload it between two polls. */
const rereadAfter = "10 seconds"
/** Events in one piece. Each piece costs tens of kilobytes of garbage, but encoding a large one blocks the process. */
const mostAtOnce = 256

/** An event that a crash could still lose would have its number given to another, so none is sent before it is stored. */
const storedEvents = (
  session: SessionHandle,
  from: number,
  progress: boolean
): Stream.Stream<WatchedEvent, StoreError> =>
  Stream.mapChunksEffect(progress ? session.watch(from) : session.eventsFrom(from), (events) =>
    Chunk.every(events, ({ seq }) => seq === undefined) ? Effect.succeed(events) : Effect.as(session.flush, events)
  )

/**
 * Splits large chunks, since the sender encodes each as one text, and for a reader far behind that is the whole log. It
 * yields before each full piece, since a fast socket never makes its writer wait and other requests need a turn.
 */
const inPieces = <A, E>(events: Stream.Stream<A, E>): Stream.Stream<A, E> =>
  Stream.mapChunksEffect(Stream.flattenChunks(Stream.mapChunks(events, Chunk.chunksOf(mostAtOnce))), (piece) =>
    piece.length < mostAtOnce ? Effect.succeed(piece) : Effect.promise(() => setImmediate(piece))
  )

/** A session's events from a sequence number on, through every unloading and resuming. */
export const follow = (
  { sessions, resumed }: GatewayState,
  id: string,
  from: number,
  progress: boolean
): Stream.Stream<WatchedEvent, StoreError> =>
  Stream.suspend(() => {
    let next = from
    let last: LogPage | undefined
    let first: SessionHeader | undefined
    /** Fails if the owner changes: the session may be deleted, and another owner's session may take its id. */
    const checkOwner = ({ header }: { readonly header: SessionHeader }): Effect.Effect<void, StoreError> =>
      (first ??= header).owner === header.owner
        ? Effect.void
        : new StoreError({ reason: "not-found", sessionId: id, message: `Session ${id} does not exist.` })
    const look = Effect.tap(sessions.get(id), (live) =>
      Option.isSome(live) ? Effect.void : Effect.timeoutOption(resumed.await, lookEvery)
    )
    const loaded = Effect.repeat(look, { until: Option.isSome })
    /** Reads one page of the stored log. At its end, waits until the session is loaded or `rereadAfter` has passed. */
    const unloaded = Stream.fromIterableEffect(
      Effect.gen(function* () {
        last = yield* Effect.tap(sessions.page(id, { from: next, last }), checkOwner)
        if (last.events.length === 0) yield* Effect.timeoutOption(loaded, rereadAfter)
        return last.events
      })
    )
    const stretch = Effect.map(
      Effect.tap(sessions.get(id), Option.match({ onNone: () => Effect.void, onSome: checkOwner })),
      Option.match({ onNone: () => unloaded, onSome: (session) => storedEvents(session, next, progress) })
    )
    return Stream.mapChunks(Stream.forever(inPieces(Stream.unwrap(stretch))), (events) => {
      for (const event of events) if (event.seq !== undefined) next = event.seq + 1
      return events
    })
  })
