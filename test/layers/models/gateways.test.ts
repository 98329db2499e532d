import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { afterEach, describe, expect, it, vi } from "vitest"
import { chatServer, chunk } from "../../support/chatServer.js"
import { type Body, events, status } from "../../support/modelServer.js"
import { openaiError, responsesEvents } from "../../support/responsesServer.js"
import { eventsOf, resultsOf } from "../../support/sessions.js"
import { apiKey, chat, converse, failureOf, inSession, Model, protocols, responses, start } from "./harness.js"

afterEach(() => vi.unstubAllEnvs())

const echo = (text: string) => ({ tool: "echo", input: { text } })
const noticesAfter = (model: Parameters<typeof inSession>[0], ...prompts: Array<string>) =>
  inSession(model, (session) =>
    Effect.map(
      Effect.forEach(prompts, (each) => session.prompt(each)),
      () => eventsOf(session, "session/notice").map(({ text }) => text)
    )
  )

describe("Gemini", () => {
  it.each(["google", "openai-compatible"])("gets each call's signature back, as %s/", async (provider) => {
    vi.stubEnv("GEMINI_API_KEY", "g")
    const { baseUrl, refusals } = await chatServer([[echo("a"), echo("b")], echo("c")], { dialect: "gemini" })
    const turn = await converse(Effect.runSync(Model.fromName(`${provider}/gemini-3.8-flash`, { baseUrl })), "Go.")
    expect([turn.text, ...resultsOf(turn), ...refusals]).toEqual(["done", "a", "b", "c"])
    expect(turn.usage.outputTokens).toBe(75)
  })

  it("takes over a turn from another model, whose fields it is not sent", async () => {
    const first = await chatServer([echo("a"), status(402, "")], { dialect: "openrouter" })
    const { baseUrl, requests } = await chatServer([], { dialect: "gemini" })
    const models = [
      Model.openrouter("anthropic/claude-sonnet-5.5", {
        apiKey,
        baseUrl: first.baseUrl,
        fallback: ["google/gemini-3.8-flash"]
      }),
      Model.google("gemini-3.8-flash", { apiKey, baseUrl })
    ]
    expect((await inSession(models, (session) => session.prompt("Go."))).text).toBe("done")
    expect(JSON.stringify(requests)).not.toContain("reasoning_details")
  })

  it("has its errors in a list", async () => {
    const failure = async (code: number, error: object) =>
      failureOf((await start(chat, () => status(code, [{ error: { code, ...error } }]))).model)
    expect(await failure(400, { message: "API key not valid." })).toMatchObject({
      reason: "authentication",
      message: expect.stringContaining("(HTTP 400): API key not valid. Check")
    })
    expect(await failure(429, { message: "Quota", details: [{ retryDelay: "900s" }] })).toMatchObject({
      retryAfterMs: 900_000
    })
  })
})

describe("OpenRouter", () => {
  it("gets whole reasoning details back, is asked to cache Claude, and says what it charged", async () => {
    vi.stubEnv("OPENROUTER_API_KEY", "r")
    const { baseUrl, requests } = await chatServer([echo("a")], { dialect: "openrouter", apiKey: "r" })
    const turn = await converse(Model.openrouter("anthropic/claude-sonnet-5.5", { baseUrl }), "Go.")
    expect(turn).toMatchObject({ text: "done", usage: { cacheReadTokens: 14, cacheWriteTokens: 6, cost: 0.004 } })
    expect(requests[1].messages[2].reasoning_details).toEqual([
      {
        type: "reasoning.text",
        format: "anthropic-claude-v1",
        index: 0,
        text: "Let me think.",
        signature: "signed Let me think."
      }
    ])
    await converse(Model.openrouter("deepseek/deepseek-chat", { baseUrl }), "Go.")
    expect(requests[2]).not.toHaveProperty("cache_control")
  })

  it("hides the reason in its metadata", async () => {
    const raw = JSON.stringify({ error: { message: "prompt is too long: 9 tokens" } })
    const refusal = status(400, { error: { message: "Provider returned error", metadata: { raw } } })
    expect(await failureOf((await start(chat, () => refusal)).model)).toMatchObject({
      reason: "context-overflow",
      message: expect.stringContaining("Provider returned error: prompt is too long: 9 tokens.")
    })
  })
})

it("Mistral's content is a list of parts, and `model_length` is a cut", async () => {
  const script = [[{ reasoning: "Hmm." }, "Hello."], events(chunk({ content: "Half" }, "model_length"))]
  const { baseUrl, requests } = await chatServer(script, { dialect: "mistral" })
  const turn = await converse(Model.openaiCompatible("magistral", { baseUrl }), "1", "2")
  expect(turn.history[1].content).toMatchObject([{ type: "reasoning", text: "Hmm." }, { text: "Hello." }])
  expect(requests[1].messages[2].content.map(({ type }: Body) => type)).toEqual(["thinking", "text"])
  expect(turn.stopReason).toBe("max-tokens")
})

it("fields that no provider is known for go back too, put together as they were streamed", async () => {
  const reply = events(
    chunk({ content: "A", seal: "ab", channel: "analysis", extra: { a: 1 }, none: null }),
    chunk({ content: "B", seal: "cd", channel: "analysis", annotations: [] }),
    chunk({ content: "C", channel: "final", extra: { b: 2 } }, "stop")
  )
  const { baseUrl, requests } = await chatServer([reply])
  await converse(Model.openaiCompatible("m", { baseUrl }), "1", "2")
  expect(requests[1].messages[2]).toEqual({
    role: "assistant",
    content: "ABC",
    seal: "abcd",
    channel: "final",
    extra: { a: 1, b: 2 }
  })
})

it("a field that a server sends and then refuses is left out from then on, with a warning", async () => {
  const { baseUrl, refusals } = await chatServer([], { dialect: "labelling" })
  const notices = await noticesAfter(Model.openaiCompatible("m", { baseUrl }), "1", "2", "3")
  expect(notices).toEqual([expect.stringContaining('refuses the field "channel"')])
  expect(refusals).toHaveLength(1)
})

it("content that cannot be read is a warning", async () => {
  const content = [
    { type: "text", text: "See:" },
    { type: "image_url", image_url: {} }
  ]
  const { model } = await start(chat, [events(chunk({ content }), chunk({ audio: { data: "x" } }, "stop"))])
  expect(await noticesAfter(model, "Go.")).toEqual([expect.stringMatching(/cannot read.*image_url, audio/)])
})

it.each([
  "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
  "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
  "Please reduce the length of the messages or completion",
  "The input (9 tokens) is longer than the model's context length (8 tokens)",
  "The number of tokens to keep from the initial prompt is greater than the context length",
  "Input is too long for requested model",
  "invalid params, context window exceeds limit",
  "Your request exceeded model token limit: 262144",
  "Prompt too long",
  "Range of input length should be [1, 129024]"
])("is an overflow: %s", async (message) => {
  const { model } = await start(chat, () => status(400, { error: { message } }))
  expect((await failureOf(model)).reason).toBe("context-overflow")
})

describe("OpenAI and Azure", () => {
  const policy = { type: "error", sequence_number: 9, code: "bio_policy", message: "Flagged.", param: null }
  const tooLarge = openaiError("tokens", "rate_limit_exceeded", "Request too large for gpt-5 on tokens per min (TPM)")

  it.each([
    ["invalid-request", events(...responsesEvents(["Half"]).slice(0, -1), policy)],
    ["invalid-request", events(responsesEvents([])[0], policy)],
    ["context-overflow", status(429, tooLarge)]
  ])("are not asked again after an %s that no wait will mend", async (reason, answer) => {
    const { model, requests } = await start(responses, () => answer)
    expect([(await failureOf(model)).reason, requests.length]).toEqual([reason, 1])
  })

  it("get one cache key for each session", async () => {
    const { model, requests } = await start(responses, [])
    await converse(model, "1", "2")
    await converse(model, "1")
    const [first, second, other] = requests.map((body) => body.prompt_cache_key)
    expect(first).toMatch(/^\w{32}$/)
    expect([second === first, other === first]).toEqual([true, false])
  })

  it.each([
    ["gpt-6.1-sol", 0, "string"],
    ["my-deployment", 1, "undefined"]
  ])("get max_completion_tokens for %s on Chat Completions", async (id, refused, key) => {
    const { baseUrl, requests, refusals } = await chatServer([], { dialect: "reasoner" })
    await inSession(Model.openaiCompatible(id, { baseUrl }), (s) => Effect.all([s.prompt("1"), s.prompt("2")]), {
      limits: { maxOutputTokens: 50 }
    })
    expect([requests[1].max_completion_tokens, refusals.length, typeof requests[1].prompt_cache_key]).toEqual([
      50,
      refused,
      key
    ])
  })
})

describe.each(protocols)("$name's headers", (protocol) => {
  it("are sent, and a secret one is kept out of errors", async () => {
    vi.stubEnv("TEAM", "Bearer s3cret-value\n")
    const headers = { "X-Plain": "p", "X-Team": Config.redacted("TEAM") }
    const server = await start(protocol, () => status(400, { error: { message: "Bad s3cret-value" } }), { headers })
    expect((await failureOf(server.model)).message).toContain("Bad <key>")
    expect(server.headers[0]).toMatchObject({ "x-plain": "p", "x-team": "Bearer s3cret-value" })
  })

  it("can carry the key, in place of the environment's", async () => {
    vi.stubEnv("BRIDLE_API_KEY", "for another server")
    const { model, headers } = await start(protocol, [], {
      apiKey: undefined,
      headers: { "api-key": Redacted.make("k") }
    })
    await converse(model, "Go.")
    expect([headers[0]["api-key"], headers[0].authorization, headers[0]["x-api-key"]]).toEqual([
      "k",
      undefined,
      undefined
    ])
  })
})

it.each([
  [{ headers: { "a b": "c" } }, "a name that no header can have"],
  [{ headers: { a: "b\r\nc: d" } }, "line break"],
  [{ headers: { "Content-Length": "1" } }, "set by Bridle"],
  [{ headers: { a: Config.redacted("UNSET") } }, "has no value"],
  [{ price: { input: -1, output: 1 } }, "price.input"],
  [{ maxConcurrent: 0 }, "maxConcurrent"]
])("refuses the options %j", async (options, message) => {
  await expect(converse((await start(chat, [], options)).model)).rejects.toThrow(message)
})
