import * as Redacted from "effect/Redacted"
import type { JsonObject } from "../../services/Message.js"
import { ModelError } from "../../services/Models.js"
import { oneLine } from "../shared/text/clip.js"
import { asList, asObject, parseJson, toText } from "../shared/text/json.js"
import type { Target } from "./Endpoint.js"
import { numberOr, stringOr } from "./json.js"

type Reason = ModelError["reason"]

/** What a provider said, in an error status or inside a stream. */
export interface ProviderRefusal {
  readonly status?: number | undefined
  readonly body: string
  readonly headers?: Readonly<Record<string, string | ReadonlyArray<string> | undefined>> | undefined
}

const maxDetailLength = 600

const noCredit = /insufficient_quota|billing_error|spend_limit|credit balance|insufficient balance|API usage limits/i
const anyOf = (...patterns: ReadonlyArray<string>): RegExp => new RegExp(patterns.join("|"), "i")

const overflow = anyOf(
  "context_length_exceeded|exceed_context_size|request_too_large",
  "maximum (context|prompt) length",
  "(prompt|input) (is )?too long",
  "exceeds? (the )?(available |model's )?context",
  "(longer|greater) than the (model's )?context length",
  "input token count.{0,40}exceeds the maximum",
  "reduce the length of the messages",
  "context window exceeds limit",
  "exceeded model token limit",
  "range of input length"
)
/** One request is over the account's tokens for a whole minute, so no wait will let it through. */
const overRateLimit = /request too large/i
const wrongKey = /authentication_error|invalid_api_key|API_KEY_INVALID|API key not valid|valid API key/
const againstPolicy = /"code": ?"(\w+_policy(_violation)?|invalid_prompt|content_filter)"/
const noSuchModel =
  /model_not_found|\bmodel\b.{0,120}\b(not found|not exist)|(unknown|invalid|valid|supported API) model|"model: /i
const noImages = /image input is not supported|not a multimodal model|support image input|unknown variant `image_url`/i

/** Whether the model would have answered without the request's images. */
export const takesNoImages = (error: ModelError): boolean =>
  error.reason === "invalid-request" && noImages.test(error.message)

// Providers agree on no code for an overflow or an empty account, so their words are read before the status.
const reasonOf = (status: number | undefined, body: string): Reason => {
  if (status === 402 || noCredit.test(body)) return "no-credit"
  if (status === 429) return overRateLimit.test(body) ? "context-overflow" : "busy"
  if (status === 413 || overflow.test(body) || overRateLimit.test(body)) return "context-overflow"
  if (againstPolicy.test(body)) return "invalid-request"
  if (status === 401 || status === 403 || wrongKey.test(body)) return "authentication"
  if (noImages.test(body)) return "invalid-request"
  if (status !== undefined && (status >= 500 || status === 408 || status === 409)) return "busy"
  if (noSuchModel.test(body)) return "unknown-model"
  return status === undefined && !body.includes("invalid_request") ? "busy" : "invalid-request"
}

const adviceFor = (reason: Reason, { id, key, provider, headers }: Target, status: number | undefined): string => {
  switch (reason) {
    case "authentication":
      if (key !== undefined) return `Check the key in ${key.source}.`
      if (headers.values.size > 0) return "Check the key and the model's headers."
      return provider === undefined ? "Check the key." : "No key was sent. Set BRIDLE_API_KEY."
    case "no-credit":
      return "Add credit to the account, or raise its spending limit."
    case "unknown-model":
      return provider === "ollama" ? `Fetch it with: ollama pull ${id}` : "Check the model's name."
    case "context-overflow":
      return provider === "ollama"
        ? "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or compact the session."
        : "Compact the session, start a new one, or use a model with a larger context."
    case "busy":
      return "Try again later."
    case "connection":
      return "Check that the server is running, and the base URL and any proxy."
    case "invalid-request":
      if (status === 407) return "Check the user and password in the proxy's address."
      return status !== undefined && (status < 400 || status === 404 || status === 405)
        ? "Check the base URL: most end in /v1."
        : ""
  }
}

const headlines: Readonly<Record<Reason, string>> = {
  authentication: "refused access",
  "no-credit": "has no credit left",
  "unknown-model": "is not a model that its provider knows",
  "context-overflow": "has no room for this conversation",
  "invalid-request": "refused the request",
  busy: "is busy or failing",
  connection: "gave no complete answer"
}

/** Every failure is made here, with no `cause`: a server may echo the key, and an SDK's error holds the request. */
export const failure = (
  target: Target,
  reason: Reason,
  detail: string,
  { status, retryAfterMs }: { readonly status?: number | undefined; readonly retryAfterMs?: number | undefined } = {}
): ModelError => {
  const secrets = [...(target.key ? [target.key.value] : []), ...target.headers.secrets]
  const safe = secrets.map(Redacted.value).reduce(withoutKey, detail)
  const said = oneLine(safe, maxDetailLength).replace(/\.$/, "")
  const head = `${target.name} ${headlines[reason]}${status === undefined ? "" : ` (HTTP ${status})`}`
  const message = `${head}${said === "" ? "" : `: ${said}`}. ${adviceFor(reason, target, status)}`.trimEnd()
  return new ModelError({ reason, model: target.name, message, retryAfterMs, status })
}

/**
 * Hides the key in a message. A short dummy key such as `k` is hidden only as a whole word, to keep the rest readable.
 */
const withoutKey = (text: string, key: string): string =>
  /^\w{1,7}$/.test(key) ? text.replace(new RegExp(`\\b${key}\\b`, "g"), "<key>") : text.replaceAll(key, "<key>")

const retryAfterOf = ({ headers = {}, body }: ProviderRefusal): number | undefined => {
  const after = stringOr(headers["retry-after"])
  const waits = [
    Number.parseFloat(stringOr(headers["retry-after-ms"])),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
    // Gemini says it in the body.
    Number(/"retryDelay": ?"([\d.]+)s"/.exec(body)?.[1]) * 1000
  ]
  return waits.find((wait) => wait >= 0)
}

/** Gemini wraps its error in a list. */
const errorIn = (body: string): { readonly error: JsonObject; readonly detail: string } => {
  const json = parseJson(body)
  const parsed = asObject(asList(json)[0] ?? json)
  const error = asObject(parsed["error"] ?? parsed)
  return { error, detail: stringOr(error["message"]) || stringOr(parsed["error"]) || body }
}

export const refused = (target: Target, refusal: ProviderRefusal): ModelError => {
  const { status, body } = refusal
  const { error, detail } = errorIn(body)
  const code = status ?? [error["code"], error["statusCode"]].map(numberOr).find((n) => n && n >= 400 && n < 600)
  // OpenRouter's own message says only that the provider behind it failed.
  const upstream = toText(asObject(error["metadata"])["raw"] ?? "")
  const said = upstream === "" ? detail : `${detail}: ${errorIn(upstream).detail}`
  return failure(target, reasonOf(code, body + upstream), said, { status: code, retryAfterMs: retryAfterOf(refusal) })
}

export const stalled = (target: Target): ModelError =>
  failure(target, "connection", `no data came for ${target.stallMs / 1000} s (stallTimeout)`)

export const unfinished = (target: Target): ModelError =>
  failure(target, "connection", "the stream ended before the reply did")

/** A network error, in the words of its deepest cause. */
export const unreachable = (target: Target, error: unknown): ModelError => {
  const { cause, message, code } = asObject(error)
  if (cause instanceof Error) return unreachable(target, cause)
  const where = target.baseUrl === undefined ? "" : ` at ${target.baseUrl.origin}`
  return failure(target, "connection", `${stringOr(message) || stringOr(code) || "the connection failed"}${where}`)
}

/** `details` are the provider's category and explanation, if it gave any. */
export const filtered = (target: Target, ...details: ReadonlyArray<string>): ModelError =>
  failure(
    target,
    "invalid-request",
    ["the provider's content filter stopped the reply", ...details].filter(Boolean).join(": ")
  )

export const unreadable = ({ name }: Target, kinds: Iterable<string>): string =>
  `A reply of ${name} held content that Bridle cannot read, and left out: ${oneLine([...kinds].join(", "), 200)}.`
