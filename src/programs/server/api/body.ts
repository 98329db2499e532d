import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { makePrintable } from "../../../services/effect/printable.js"
import { describeError } from "../../../layers/shared/text/describeError.js"
import { readRequestBody } from "../../../layers/shared/network/requestBody.js"
import type { Limits } from "../../../services/Limits.js"
import { BadRequest } from "../../../services/SessionGateway.js"
import { TooLarge } from "./errors.js"

type Request = HttpServerRequest.HttpServerRequest
type Reading<A> = Effect.Effect<A, TooLarge | BadRequest, Scope.Scope>

export const maxJsonBytes = 4 * 1024 * 1024

const malformed = (message: string): BadRequest => new BadRequest({ code: "malformed-body", message })

const read = (request: Request, maxBytes: number, limit: string): Reading<Buffer<ArrayBuffer>> =>
  readRequestBody<TooLarge | BadRequest>(request, {
    maxBytes,
    tooLarge: () => new TooLarge({ message: `The body is over ${maxBytes} bytes (${limit}).` }),
    cutShort: () => malformed("The body was cut short.")
  })

const readJson = (request: Request): Reading<unknown> =>
  Effect.tryMap(read(request, maxJsonBytes, "the limit for JSON"), {
    try: (bytes) => makePrintable(JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes).trim() || "{}")),
    catch: (error) => malformed(`The body is not JSON: ${describeError(error)}`)
  })

/** The same request with its body read, within bounds. The route decides the body's type, whatever the client said. */
export const withBoundedBody = (request: Request, { imageBytes }: Limits): Reading<Request> =>
  Effect.gen(function* () {
    if (request.method !== "POST") return request
    const as = (type: string, body: Buffer<ArrayBuffer> | null): Request =>
      HttpServerRequest.fromWeb(
        new Request(`http://localhost${request.url}`, { method: "POST", headers: { "content-type": type }, body })
      )
    if (/^\/api\/attachments\/?(\?|$)/.test(request.url)) {
      return as("application/octet-stream", yield* read(request, imageBytes, "limits.imageBytes"))
    }
    // The route decodes `json` itself, so it gets the value that was made safe to decode.
    return Object.defineProperty(as("application/json", null), "json", {
      value: Effect.succeed(yield* readJson(request))
    })
  })
