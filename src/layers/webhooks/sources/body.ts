import { isUtf8 } from "node:buffer"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import type { JsonObject } from "../../../services/Message.js"
import { readRequestBody } from "../../shared/network/requestBody.js"

/** The answer to a request that is not taken. `message` is sent and logged, so it never quotes the request. */
export class BodyRefusal extends Data.TaggedError("Refusal")<{
  readonly status: number
  readonly message: string
  readonly headers?: Readonly<Record<string, string>>
}> {}

export const refuse = (status: number, message: string): BodyRefusal => new BodyRefusal({ status, message })

export const tryLater = (message: string): BodyRefusal =>
  new BodyRefusal({ status: 503, message, headers: { "retry-after": "60" } })

export interface BodyLimits {
  readonly maxBytes: number
  readonly timeout: Duration.DurationInput
  /** Bytes that this source's requests hold now, none of them verified yet. */
  readonly held: { bytes: number }
}

/** A source holds this many bodies of the largest size at once. Small bodies are read whatever the large ones do. */
const largeBodies = 8
const smallBodyBytes = 256 * 1024

/** The raw bytes, which are UTF-8. */
export const readBody = (
  request: HttpServerRequest,
  { maxBytes, timeout, held }: BodyLimits
): Effect.Effect<Buffer, BodyRefusal, Scope.Scope> =>
  Effect.gen(function* () {
    if (!/^\d+$/.test(request.headers["content-length"] ?? "0"))
      return yield* refuse(400, "Content-Length is malformed.")
    let own = 0
    yield* Effect.addFinalizer(() => Effect.sync(() => (held.bytes -= own)))

    const read = readRequestBody(request, {
      maxBytes,
      tooLarge: () => refuse(413, `The body is over ${maxBytes} bytes (limits.webhookBodyBytes).`),
      cutShort: () => refuse(400, "The body was cut short."),
      onSize: (size) => {
        held.bytes += size - own
        own = size
        const crowded = size > smallBodyBytes && held.bytes > largeBodies * maxBytes
        return crowded ? tryLater("Too many large requests are arriving at once.") : undefined
      }
    })
    const message = `The body did not arrive within ${Duration.format(timeout)}.`
    const body = yield* Effect.timeoutFail(Effect.interruptible(read), {
      duration: timeout,
      onTimeout: () => new BodyRefusal({ status: 408, message, headers: { connection: "close" } })
    })
    return isUtf8(body) ? body : yield* refuse(400, "The body is not UTF-8.")
  })

const refuseInfinity = (_: string, value: unknown): unknown => {
  if (value === Infinity || value === -Infinity) throw new RangeError("A number that could not be stored.")
  return value
}

export const parseObject = (text: string): Effect.Effect<JsonObject, BodyRefusal> =>
  Effect.try((): unknown => JSON.parse(text, refuseInfinity)).pipe(
    Effect.filterOrFail(Predicate.isRecord),
    Effect.mapError(() => refuse(400, "The payload is not a JSON object."))
  )
