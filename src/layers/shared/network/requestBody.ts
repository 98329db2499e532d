import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"

export interface BodyBounds<E> {
  readonly maxBytes: number
  readonly tooLarge: () => E
  readonly cutShort: () => E
  /** Hears the size so far as each piece arrives, and may end the reading. */
  readonly onSize?: (size: number) => E | undefined
}

/**
 * Reads the raw bytes. The stream closes with the request's scope, since closing it here would drop the connection
 * before the response.
 */
export const readRequestBody = <E>(
  request: HttpServerRequest,
  { maxBytes, tooLarge, cutShort, onSize }: BodyBounds<E>
): Effect.Effect<Buffer<ArrayBuffer>, E, Scope.Scope> =>
  Effect.gen(function* () {
    const declared = request.headers["content-length"]
    if (Number(declared) > maxBytes) return yield* Effect.fail(tooLarge())
    if (declared === "0") return Buffer.alloc(0)

    const pull = yield* Stream.toPull(request.stream)
    const next = Effect.catchAll(Effect.asSome(Effect.interruptible(pull)), (error) =>
      Option.isNone(error) ? Effect.succeedNone : Effect.fail(cutShort())
    )
    const pieces: Array<Uint8Array> = []
    let size = 0
    for (let chunk = yield* next; Option.isSome(chunk); chunk = yield* next) {
      for (const piece of chunk.value) {
        pieces.push(piece)
        size += piece.length
        const refusal = size > maxBytes ? tooLarge() : onSize?.(size)
        if (refusal === undefined) continue
        // Keep reading for a while. Otherwise a client that is still sending gets a reset, and may miss the status.
        const linger = Effect.forever(pull).pipe(Effect.interruptible, Effect.timeout("2 seconds"), Effect.ignore)
        return yield* Effect.zipRight(
          Effect.addFinalizer(() => linger),
          Effect.fail(refusal)
        )
      }
    }
    return Buffer.concat(pieces)
  })
