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
/** Each piece costs a stream tens of kilobytes of garbage, and the time to make its text holds up the process. */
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
 * Whoever sends events on makes one text of each chunk, which for a reader who is far behind would be the whole log.
 * A socket that keeps up never makes its writer wait, so other requests are let in before each full piece.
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
    /** The session may be deleted, and its id be taken by another owner's. */
    const checkOwner = ({ header }: { readonly header: SessionHeader }): Effect.Effect<void, StoreError> =>
      (first ??= header).owner === header.owner
        ? Effect.void
        : new StoreError({ reason: "not-found", sessionId: id, message: `Session ${id} does not exist.` })
    const look = Effect.tap(sessions.get(id), (live) =>
      Option.isSome(live) ? Effect.void : Effect.timeoutOption(resumed.await, lookEvery)
    )
    const loaded = Effect.repeat(look, { until: Option.isSome })
    /** One page, or at the log's end a wait. */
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
