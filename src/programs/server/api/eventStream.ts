import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Chunk from "effect/Chunk"
import * as Stream from "effect/Stream"
import type { WatchedEvent } from "../../../services/Progress.js"

/** JSON has no raw line break, so one `data` line holds it. A delta has no id, since it cannot be asked for again. */
const frameOf = (event: WatchedEvent): string =>
  `${event.seq === undefined ? "" : `id: ${event.seq}\n`}data: ${JSON.stringify(event)}\n\n`

/** The first sends the headers. The rest keep proxies from closing a quiet stream. */
const heartbeats = Stream.as(Stream.tick("15 seconds"), ":\n\n")

const textOf = (item: WatchedEvent | string): string => (typeof item === "string" ? item : frameOf(item))
const utf8 = new TextEncoder()

/** A failure just ends the response: the client asks again from where it was, and gets the error as a status. */
export const eventStream = (events: Stream.Stream<WatchedEvent, unknown>): HttpServerResponse.HttpServerResponse =>
  HttpServerResponse.stream(
    events.pipe(
      Stream.catchAll(() => Stream.empty),
      Stream.merge(heartbeats, { haltStrategy: "left" }),
      // Events become bytes in one last step, since text that passes through a Stream is kept until the next full
      // garbage collection.
      Stream.mapChunks((batch) => Chunk.of(utf8.encode(Chunk.toReadonlyArray(batch).map(textOf).join(""))))
    ),
    { contentType: "text/event-stream", headers: { "x-accel-buffering": "no" } }
  )
