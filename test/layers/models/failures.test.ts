import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/TestClock"
import { type ModelDelta, ModelError } from "../../../src/index.js"
import { defaultSchedule, withRetries } from "../../../src/layers/models/retry.js"
import { anthropicError, anthropicEvents } from "../../support/anthropicServer.js"
import { events, status } from "../../support/modelServer.js"
import { openaiError, responsesEvents } from "../../support/responsesServer.js"
import { anthropic, chat, failureOf, protocols, responses, start } from "./harness.js"

const said = (message: string, type = "invalid_request_error") => ({ error: { message, type } })
const invalid = (message: string) => anthropicError("invalid_request_error", message)
const failed = (code: string) => {
  const response = { error: { code, message: "It failed." } }
  return events(responsesEvents([])[0], { type: "response.failed", sequence_number: 1, response })
}

const advice = {
  "no-credit": "Add credit",
  "unknown-model": "Check the model's name",
  "context-overflow": "Compact the session",
  "invalid-request": "refused the request",
  busy: "Try again later"
}

it.each(
  [
    [chat, "no-credit", status(402, said("Insufficient Balance"))],
    [chat, "unknown-model", status(400, said("Model Not Exist"))],
    [chat, "unknown-model", status(404, said("model 'x' not found", "not_found_error"))],
    [chat, "unknown-model", status(404, { object: "error", message: "The model `x` does not exist.", code: 404 })],
    [chat, "context-overflow", status(400, said("This model's maximum context length is 1048576 tokens."))],
    [chat, "context-overflow", status(400, said("too long", "exceed_context_size_error"))],
    [chat, "context-overflow", events({ error: { code: 400, type: "exceed_context_size_error" } })],
    [chat, "invalid-request", status(400, said("tiny does not support tools"))],
    [chat, "busy", status(503, said("Loading model", "unavailable_error"))],
    [chat, "busy", status(502, "<html>Bad Gateway</html>")],
    [chat, "busy", status(429, said("Slow down"))],
    [anthropic, "no-credit", status(402, anthropicError("billing_error", "Pay."))],
    [anthropic, "no-credit", status(400, invalid("Your credit balance is too low"))],
    [anthropic, "no-credit", status(429, anthropicError("rate_limit_error", "enforced_spend_limit_reached"))],
    [anthropic, "unknown-model", status(404, anthropicError("not_found_error", "model: claude-x"))],
    [anthropic, "context-overflow", status(400, invalid("prompt is too long: 200001 tokens > 200000 maximum"))],
    [anthropic, "context-overflow", events(...anthropicEvents(["Half"], "model_context_window_exceeded"))],
    [anthropic, "invalid-request", events(...anthropicEvents([], "refusal"))],
    [anthropic, "busy", status(529, anthropicError("overloaded_error", "Overloaded"))],
    [anthropic, "busy", events(anthropicError("overloaded_error", "Overloaded"))],
    [responses, "no-credit", status(429, openaiError("insufficient_quota", "insufficient_quota", "Pay."))],
    [responses, "no-credit", failed("insufficient_quota")],
    [responses, "unknown-model", status(404, openaiError("invalid_request_error", "model_not_found", "No."))],
    [
      responses,
      "context-overflow",
      status(400, openaiError("invalid_request_error", "context_length_exceeded", "No."))
    ],
    [responses, "context-overflow", failed("context_length_exceeded")],
    [responses, "busy", status(429, openaiError("tokens", "rate_limit_exceeded", "Wait."))],
    [responses, "busy", failed("server_error")]
  ].map(([protocol, reason, answer]) => ({ name: protocol.name, protocol, reason, answer }))
)("$name tells $reason apart, and retries only a busy provider (%#)", async ({ protocol, reason, answer }) => {
  const { model, requests } = await start(protocol, () => answer)
  expect(await failureOf(model)).toMatchObject({ reason, message: expect.stringContaining(advice[reason]) })
  expect(requests).toHaveLength(reason === "busy" ? 3 : 1)
})

it.each(protocols)("$name reads Retry-After, and gives up at once on a very long one", async (protocol) => {
  const { model, requests } = await start(protocol, () => status(429, said("Wait"), { "retry-after": "3600" }))
  expect(await failureOf(model)).toMatchObject({ retryAfterMs: 3_600_000, message: expect.stringContaining("60 min") })
  expect(requests).toHaveLength(1)
})

it("reads Retry-After as a date", async () => {
  const date = new Date(Date.now() + 7_200_000).toUTCString()
  const { model } = await start(chat, () => status(503, "", { "retry-after": date }))
  expect((await failureOf(model)).retryAfterMs).toBeGreaterThan(7_000_000)
})

it.each(protocols)("$name names a server that hangs up", async (protocol) => {
  const { model, origin } = await start(protocol, () => ({ raw: (response) => response.destroy() }))
  expect(await failureOf(model)).toMatchObject({ reason: "connection", message: expect.stringContaining(origin) })
})

it.effect("waits as long as the provider asks, then backs off, and stops after five retries", () =>
  Effect.gen(function* () {
    let attempts = 0
    const deltas: Array<ModelDelta> = []
    const generate = () =>
      new ModelError({ reason: "busy", model: "m", message: "Busy.", retryAfterMs: attempts++ ? undefined : 20_000 })
    const client = withRetries({ info: Effect.never, generate }, defaultSchedule)
    const request = client.generate({ system: "", messages: [], tools: [] }, (delta) => deltas.push(delta))
    const fiber = yield* Effect.fork(Effect.flip(request))
    yield* TestClock.adjust(19_999)
    expect(attempts).toBe(1)
    yield* TestClock.adjust(1)
    expect(attempts).toBe(2)
    yield* TestClock.adjust("1 minute")
    expect(yield* Fiber.join(fiber)).toMatchObject({ message: "Busy." })
    expect(attempts).toBe(6)
    expect(deltas.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4, 5])
    expect(deltas[0].delayMs).toBe(20_000)
    expect(deltas[4].delayMs).toBeGreaterThan(4 * deltas[1].delayMs)
  })
)
