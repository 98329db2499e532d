import { timingSafeEqual } from "node:crypto"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { defaultLimits } from "../../../services/Limits.js"
import { Settings } from "../../../services/Settings.js"
import { type Delivery, unsafeVerified } from "../../../services/WebhookDelivery.js"
import { Webhooks } from "../../../services/Webhooks.js"
import { describeCause } from "../../shared/text/describeError.js"
import { log } from "../log.js"
import { readBody, BodyRefusal, refuse, tryLater } from "./body.js"

/** Runs for each request, so a change takes effect at once. `Config.redacted("NAME")` is one. */
export type Secret = Effect.Effect<Redacted.Redacted, unknown>

export interface SourceOptions {
  /** Stored with each delivery, and duplicates are judged within it. By default, the kind. */
  readonly name?: string | undefined
  /** With several, any one that is set will do, so an old secret can overlap a new one. */
  readonly secret: Secret | ReadonlyArray<Secret>
  /** By default, the host's `limits.webhookBodyBytes`. */
  readonly maxBodyBytes?: number | undefined
  /** For the whole body. 8 seconds by default, since GitHub stops waiting at 10. */
  readonly bodyTimeout?: Duration.DurationInput | undefined
}

/** It answers every request itself, on whatever path it is mounted. */
export type Source = HttpApp.Default<never, Webhooks | Scope.Scope>

export interface SignedRequest {
  readonly mediaType: string
  readonly body: Buffer
  readonly now: number
  /** Refuses a header that is missing, blank or repeated, or that does not fit the pattern. */
  readonly header: (name: string, pattern?: RegExp) => Effect.Effect<string, BodyRefusal>
  /** At least one. */
  readonly secrets: Effect.Effect<ReadonlyArray<string>, BodyRefusal>
}

/** How one kind of sender signs and shapes its requests. */
export interface Scheme<Kind extends string> {
  readonly kind: Kind
  readonly mediaTypes: ReadonlyArray<string>
  readonly signatureHeaders: ReadonlyArray<string>
  /** Checks the signature, and only then decodes the body. */
  readonly verify: (
    request: SignedRequest
  ) => Effect.Effect<Omit<Delivery<Kind>, "kind" | "source" | "receivedAt">, BodyRefusal>
}

export const deliveryIdPattern = /^[\x21-\x7e]{1,200}$/

/** In constant time for each pair. */
export const anyMatch = (given: ReadonlyArray<string>, expected: ReadonlyArray<string>): boolean =>
  expected.some((right) =>
    given.some((left) => {
      const [a, b] = [Buffer.from(left), Buffer.from(right)]
      return a.length === b.length && timingSafeEqual(a, b)
    })
  )

/** The secrets that can be read and are not blank. */
export const readSecrets = (secret: SourceOptions["secret"]): Effect.Effect<ReadonlyArray<string>> =>
  Effect.map(Effect.allSuccesses(Effect.isEffect(secret) ? [secret] : secret), (all) =>
    all.map(Redacted.value).filter((value) => value.trim() !== "")
  )

const headerOf =
  ({ headers }: HttpServerRequest): SignedRequest["header"] =>
  (name, pattern = /^/) => {
    const value = headers[name.toLowerCase()]?.trim() ?? ""
    if (value === "") return refuse(400, `The ${name} header is missing.`)
    // Repeated headers arrive joined like this.
    if (value.includes(", ")) return refuse(400, `The ${name} header is repeated.`)
    return pattern.test(value) ? Effect.succeed(value) : refuse(400, `The ${name} header is malformed.`)
  }

const mediaTypeOf = ({ headers }: HttpServerRequest): string | undefined =>
  /^\s*([^\s;]+)\s*(?:;\s*charset=(?:utf-8|"utf-8")\s*)?$/.exec(headers["content-type"]?.toLowerCase() ?? "")?.[1]

export const endpoint = <Kind extends string>(scheme: Scheme<Kind>, options: SourceOptions): Source => {
  const { kind, mediaTypes } = scheme
  const { name: source = kind, bodyTimeout: timeout = "8 seconds" } = options
  const held = { bytes: 0 }
  const secrets = Effect.filterOrFail(
    readSecrets(options.secret),
    (all) => all.length > 0,
    () => refuse(503, "This source's secret is not set.")
  )
  // The server's tracer has copied every header into its span.
  const redacted = Object.fromEntries(
    scheme.signatureHeaders.map((name) => [`http.request.header.${name}`, "<redacted>"])
  )

  const take = Effect.gen(function* () {
    const request = yield* HttpServerRequest
    yield* Effect.annotateCurrentSpan(redacted)
    if (request.method !== "POST") {
      return yield* new BodyRefusal({ status: 405, message: "Send a POST.", headers: { allow: "POST" } })
    }
    const mediaType = mediaTypeOf(request) ?? ""
    if (!mediaTypes.includes(mediaType)) return yield* refuse(415, `Send ${mediaTypes.join(" or ")}, in UTF-8.`)

    const limits = Option.getOrUndefined(yield* Effect.serviceOption(Settings))?.limits ?? defaultLimits
    const body = yield* readBody(request, { maxBytes: options.maxBodyBytes ?? limits.webhookBodyBytes, timeout, held })
    const now = yield* Clock.currentTimeMillis
    const signed = yield* scheme.verify({ mediaType, body, now, header: headerOf(request), secrets })
    yield* Effect.catchIf(
      Webhooks.dispatch(unsafeVerified({ ...signed, kind, source, receivedAt: now })),
      (error) => error.reason === "full",
      ({ message }) => tryLater(message)
    )
    return HttpServerResponse.empty({ status: 202 })
  })

  return Effect.catchAllCause(take, (cause) => {
    if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
    const error = Cause.squash(cause)
    const { status, message, headers } = error instanceof BodyRefusal ? error : tryLater("The delivery was not stored.")
    return Effect.as(
      log("Warning", "request refused", { source, status, reason: describeCause(cause) }),
      HttpServerResponse.text(`${message}\n`, { status, headers })
    )
  })
}
