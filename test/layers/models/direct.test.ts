// Bridle's own writer and reader for Anthropic and OpenAI, held to what their AI SDK packages do with the same replies.
import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import * as Effect from "effect/Effect"
import * as FastCheck from "effect/FastCheck"
import * as Redacted from "effect/Redacted"
import { describe, expect, it } from "vitest"
import type { ModelDefinition } from "../../../src/index.js"
import { anthropicEvents } from "../../support/anthropicServer.js"
import { type Body, events, type Part, serveModel } from "../../support/modelServer.js"
import { responsesEvents } from "../../support/responsesServer.js"
import { apiKey, converse, failureOf, inSession, Model, png } from "./harness.js"

const key = Redacted.value(apiKey)

/** Takes any request, so that two that differ are compared and not refused. */
const serve = (path: string, replies: Array<Array<object>>) =>
  serveModel(
    { path, fault: () => undefined, stream: () => "" },
    replies.map((reply) => events(...reply))
  )

const anthropic = (id: string, providerOptions = {}) => ({
  name: `${id} ${JSON.stringify(providerOptions)}`,
  path: "/v1/messages",
  eventsOf: (parts: Array<Part>) => anthropicEvents(parts),
  direct: (baseUrl: string) => Model.anthropic(id, { apiKey, baseUrl, providerOptions }),
  sdk: (baseURL: string) =>
    Model.fromAiSdk(createAnthropic({ apiKey: key, baseURL })(id), {
      name: `anthropic/${id}`,
      providerOptions: { anthropic: providerOptions }
    })
})

const openai = (id: string, providerOptions = {}) => ({
  name: `${id} ${JSON.stringify(providerOptions)}`,
  path: "/v1/responses",
  eventsOf: (parts: Array<Part>) => responsesEvents(parts),
  direct: (baseUrl: string) => Model.openai(id, { apiKey, baseUrl, providerOptions }),
  sdk: (baseURL: string) =>
    Model.fromAiSdk(createOpenAI({ apiKey: key, baseURL }).responses(id), {
      name: `openai/${id}`,
      providerOptions: { openai: { store: false, ...providerOptions } }
    })
})

const [claude, gpt] = [anthropic("claude-sonnet-5-5"), openai("gpt-5")]
type Pair = typeof claude | typeof gpt

const pairs = [
  claude,
  anthropic("claude-haiku-4-5", { thinking: { type: "enabled", budgetTokens: 2000 }, metadata: { userId: "u" } }),
  gpt,
  openai("gpt-5", { reasoningEffort: "low", reasoningSummary: "auto", promptCacheKey: "mine" }),
  openai("gpt-4.1")
]

/** What the provider was sent, and what each turn gave. The last request hands back all that was read before it. */
const observe = async (pair: Pair, way: "direct" | "sdk", replies: Array<Array<object>>, turns: number) => {
  const server = await serve(pair.path, replies)
  const model: ModelDefinition = pair[way](server.baseUrl)
  const results = await inSession(model, (session) =>
    Effect.forEach(Array.from({ length: turns }), (_, turn) =>
      Effect.match(session.prompt(turn % 3 === 1 ? { text: "Look.", images: [{ bytes: png }] } : `Turn ${turn}.`), {
        onSuccess: ({ text, stopReason, usage }) => ({ text, stopReason, usage: { ...usage, cost: 0 } }),
        onFailure: (error) => ("reason" in error ? error.reason : error)
      })
    )
  )
  const requests = server.requests.map(({ prompt_cache_key: cacheKey, ...rest }) => ({
    ...rest,
    cacheKey: cacheKey?.replace(/^[\da-f]{32}$/, "the session's")
  }))
  const headers = server.headers.map((sent) =>
    ["x-api-key", "authorization", "anthropic-version", "anthropic-beta", "content-type"].map((name) => sent[name])
  )
  return { results, requests, headers }
}

const compare = async (pair: Pair, replies: Array<Array<object>>, turns: number) => {
  const direct = await observe(pair, "direct", replies, turns)
  expect(direct).toEqual(await observe(pair, "sdk", replies, turns))
  expect(direct.requests).toHaveLength(replies.length)
  return direct
}

const text = FastCheck.constantFrom("Hello there.", " ", 'a "quote"\n', "😀 é", "half \ud83d")
const said = FastCheck.oneof(
  text,
  text.map((thought) => ({ reasoning: thought.toWellFormed() }))
)
const call = FastCheck.constantFrom<Part>(
  { tool: "echo", input: { text: "😀" } },
  { tool: "echo", input: "" },
  { tool: "echo", input: '{"te' },
  { tool: "look" },
  { tool: "missing" }
)
const step = FastCheck.tuple(
  FastCheck.array(FastCheck.oneof(said, call), { maxLength: 3 }),
  call,
  FastCheck.array(said, { maxLength: 1 })
)
const turn = FastCheck.tuple(FastCheck.array(step, { maxLength: 2 }), FastCheck.array(said, { maxLength: 2 }))

describe.each(pairs)("$name", (pair) => {
  it("is sent the same requests and gives the same turns, over a random conversation", async () => {
    const turns = FastCheck.sample(turn, { seed: 7 + pairs.indexOf(pair), numRuns: 12 })
    const replies = turns.flatMap(([steps, last]) => [...steps.map((parts) => parts.flat()), [...last, "Done."]])
    await compare(pair, replies.map(pair.eventsOf), turns.length)
  })
})

const changing = (all: Array<Body>, type: string, change: (event: Body) => Body) =>
  all.flatMap((event) => (event.type === type ? change(event) : event))

describe("the rarer events are read as the packages read them", () => {
  const echo = { tool: "echo", input: { text: "a" } }
  const block = (change: object) => (event: Body) => ({
    ...event,
    content_block: { ...event.content_block, ...change }
  })
  const item = (change: object) => (event: Body) => ({ ...event, item: { ...event.item, ...change } })
  const noDeltas = (all: Array<Body>) => changing(all, "content_block_delta", () => [])
  const secondSummary = (event: Body) => [
    event,
    { ...event, type: "response.reasoning_summary_part.added", summary_index: 1 },
    { ...event, type: "response.reasoning_summary_text.delta", summary_index: 1, delta: "More." },
    { ...event, summary_index: 1 }
  ]
  const use = { recipient_name: "functions.echo", parameters: { text: "a" } }
  const failed = (code: string) => [
    ...responsesEvents([]).slice(0, 1),
    { type: "response.failed", sequence_number: 1, response: { error: { code, message: "No." } } }
  ]

  it.each([
    [
      "redacted thinking",
      claude,
      changing(noDeltas(anthropicEvents(["", echo])), "content_block_start", (event) =>
        event.index === 0 ? block({ type: "redacted_thinking", data: "x" })(event) : event
      ),
      '"redacted_thinking"'
    ],
    [
      "a call's caller",
      claude,
      changing(anthropicEvents([echo]), "content_block_start", block({ caller: { type: "direct" } })),
      '"caller"'
    ],
    [
      "arguments given whole",
      claude,
      changing(noDeltas(anthropicEvents([echo])), "content_block_start", block({ input: { text: "whole" } })),
      '"content":"whole"'
    ],
    [
      "a message's phase",
      gpt,
      changing(responsesEvents(["First.", echo]), "response.output_item.done", (event) =>
        event.output_index === 0 ? item({ phase: "commentary" })(event) : event
      ),
      '"phase"'
    ],
    [
      "a summary in two parts",
      gpt,
      changing(responsesEvents([{ reasoning: "Hmm." }, echo]), "response.reasoning_summary_part.done", secondSummary),
      '"More."'
    ],
    [
      "reasoning that is not sealed",
      gpt,
      responsesEvents([{ reasoning: "Hmm." }, echo], { encrypts: false }),
      '"function_call_output"'
    ],
    [
      "calls wrapped in one",
      gpt,
      responsesEvents([{ tool: "parallel", id: "c", input: { tool_uses: [use, use] } }]),
      '"c_1"'
    ]
  ])("%s", async (_, pair, reply, handedBack) => {
    const { requests } = await compare(pair, [reply, pair.eventsOf(["Done."])], 1)
    expect(JSON.stringify(requests[1])).toContain(handedBack)
  })

  it.each([
    ["Claude's refusal", claude, anthropicEvents(["No"], "refusal"), "invalid-request"],
    [
      "OpenAI's refusal",
      gpt,
      changing(responsesEvents(["No"]), "response.output_text.delta", (event) => ({
        ...event,
        content_index: 0,
        type: "response.refusal.delta"
      })),
      "invalid-request"
    ],
    ["a failed response", gpt, failed("invalid_image"), "invalid-request"],
    ["an empty account", gpt, failed("insufficient_quota"), "no-credit"]
  ])("%s", async (_, pair, reply, reason) => {
    expect((await compare(pair, [reply], 1)).results).toEqual([reason])
  })
})

it("leaves an option that changes the conversation's form to the package", async () => {
  const pair = anthropic("claude-sonnet-5-5", { sendReasoning: false })
  const { requests } = await compare(pair, [anthropicEvents([{ reasoning: "Hmm." }, "A."]), anthropicEvents(["B."])], 2)
  expect(JSON.stringify(requests[1])).not.toContain("Hmm.")
})

it.each([{}, { sendReasoning: false }])("sends the base URL's query, with the options %j", async (options) => {
  const urls: Array<string | undefined> = []
  const reply = events(...anthropicEvents(["Done."]))
  const noting = { raw: (response) => (urls.push(response.req.url), reply.raw(response)) }
  const { baseUrl } = await serveModel({ path: claude.path, fault: () => undefined, stream: () => "" }, [noting])
  await converse(anthropic("claude-sonnet-5-5", options).direct(`${baseUrl}?api-version=1`), "Go.")
  expect(urls).toEqual(["/v1/messages?api-version=1"])
})

it("refuses a wrong option before anything is sent", async () => {
  const server = await serve(claude.path, [])
  const error = await failureOf(anthropic("claude-sonnet-5-5", { effort: "huge" }).direct(server.baseUrl))
  expect(error.message).toMatch(/effort/)
  expect(server.requests).toEqual([])
})

it("names the cause when a server answers in Chat Completions", async () => {
  const server = await serve(gpt.path, [[{ choices: [{ delta: { content: "Hi" } }] }]])
  expect((await failureOf(gpt.direct(server.baseUrl))).message).toContain("openai-compatible/NAME")
})
