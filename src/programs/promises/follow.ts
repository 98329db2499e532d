import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

/**
 * A session's events in batches, for a reader that may be done before the session is. They start at `from`, and end
 * once they reach the length of the log that `end` gives.
 */
export const follow = <Event extends { readonly seq?: number | undefined }>(
  events: Stream.Stream<Event>,
  from: number,
  end: Effect.Effect<number>
): Stream.Stream<Chunk.Chunk<Event>> =>
  Stream.suspend(() => {
    let length = Infinity
    let next = from
    const ending = Effect.map(end, (given) => {
      length = given
      return Chunk.empty<Event>()
    })
    const batches = Stream.merge(Stream.chunks(events), Stream.fromEffect(ending), { haltStrategy: "left" })
    return Stream.takeUntil(batches, (batch) => {
      for (const { seq } of batch) if (seq !== undefined) next = seq + 1
      return next >= length
    })
  })
