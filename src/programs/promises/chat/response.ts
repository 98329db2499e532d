import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { JsonObject } from "../../../services/Message.js"
import type { WatchedEvent } from "../../../services/Progress.js"
import type { ReplyStream } from "./ReplyStream.js"

export type Batches = Stream.Stream<Iterable<WatchedEvent>>

const frames = (chunks: ReadonlyArray<JsonObject>): string =>
  chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("")

/** Proxies cut a response that is silent for long, as it is during a slow call. */
const keepAlive = Stream.as(Stream.tick("15 seconds"), ":\n\n")

/** A browser that leaves ends the stream, and not the turn. */
export const streamResponse = (
  batches: Batches,
  reply: ReplyStream,
  stored: Effect.Effect<void> = Effect.void
): Response => {
  const ending = Effect.map(Effect.zipRight(stored, reply.finish()), (chunks) => `${frames(chunks)}data: [DONE]\n\n`)
  const body = batches.pipe(
    Stream.map((batch) => frames(reply.take(batch))),
    Stream.takeUntil(() => reply.ended),
    Stream.filter((text) => text !== ""),
    Stream.concat(Stream.fromEffect(ending)),
    Stream.merge(keepAlive, { haltStrategy: "left" }),
    Stream.encodeText
  )
  return new Response(Stream.toReadableStream(body), {
    headers: {
      "content-type": "text/event-stream",
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
      "x-vercel-ai-ui-message-stream": "v1"
    }
  })
}
