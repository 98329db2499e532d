import { isUtf8 } from "node:buffer"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { JsonObject } from "../../../services/Message.js"

/** The answer to a request that is not taken. `message` is sent and logged, so it never quotes the request. */
export class Refusal extends Data.TaggedError("Refusal")<{
  readonly status: number
  readonly message: string
  readonly headers?: Readonly<Record<string, string>>
}> {}

export const refuse = (status: number, message: string): Refusal => new Refusal({ status, message })

export const tryLater = (message: string): Refusal =>
  new Refusal({ status: 503, message, headers: { "retry-after": "60" } })

export interface BodyLimits {
  readonly maxBytes: number
  readonly timeout: Duration.DurationInput
  /** Bytes that this source's requests hold now, none of them verified yet. */
  readonly held: { bytes: number }
}

/** A source holds this many bodies of the largest size at once. Small bodies are read whatever the large ones do. */
const largeBodies = 8
const smallBodyBytes = 256 * 1024

/** The raw bytes. The request's scope ends the reading, since ending it here would cut the connection unanswered. */
export const readBody = (
  request: HttpServerRequest,
  { maxBytes, timeout, held }: BodyLimits
): Effect.Effect<Buffer, Refusal, Scope.Scope> =>
  Effect.gen(function* () {
    const tooLarge = (): Refusal => refuse(413, `The body is over ${maxBytes} bytes (limits.webhookBodyBytes).`)
    const declared = request.headers["content-length"]
    if (declared !== undefined && !/^\d+$/.test(declared)) return yield* refuse(400, "Content-Length is malformed.")
    if (Number(declared) > maxBytes) return yield* tooLarge()
    if (declared === "0") return Buffer.alloc(0)

    const pull = yield* Stream.toPull(request.stream)
    const next = Effect.catchAll(Effect.asSome(pull), (error) =>
      Option.isNone(error) ? Effect.succeedNone : refuse(400, "The body was cut short.")
    )
    const pieces: Array<Uint8Array> = []
    let size = 0
    yield* Effect.addFinalizer(() => Effect.sync(() => (held.bytes -= size)))

    const read = Effect.gen(function* () {
      for (let chunk = yield* next; Option.isSome(chunk); chunk = yield* next) {
        for (const piece of chunk.value) {
          pieces.push(piece)
          size += piece.length
          held.bytes += piece.length
        }
        if (size > maxBytes) return yield* tooLarge()
        if (size > smallBodyBytes && held.bytes > largeBodies * maxBytes) {
          return yield* tryLater("Too many large requests are arriving at once.")
        }
      }
      return Buffer.concat(pieces)
    })
    // A client that is still sending gets a reset, and may miss the status, unless someone goes on reading a while.
    const linger = Effect.forever(pull).pipe(Effect.interruptible, Effect.timeout("2 seconds"), Effect.ignore)
    const message = `The body did not arrive within ${Duration.format(timeout)}.`
    const body = yield* read.pipe(
      Effect.tapError(() => Effect.addFinalizer(() => linger)),
      Effect.interruptible,
      Effect.timeoutFail({
        duration: timeout,
        onTimeout: () => new Refusal({ status: 408, message, headers: { connection: "close" } })
      })
    )
    return isUtf8(body) ? body : yield* refuse(400, "The body is not UTF-8.")
  })

const refuseInfinity = (_: string, value: unknown): unknown => {
  if (value === Infinity || value === -Infinity) throw new RangeError("A number that could not be stored.")
  return value
}

export const parseObject = (text: string): Effect.Effect<JsonObject, Refusal> =>
  Effect.try((): unknown => JSON.parse(text, refuseInfinity)).pipe(
    Effect.filterOrFail(Predicate.isRecord),
    Effect.mapError(() => refuse(400, "The payload is not a JSON object."))
  )
