import { once } from "node:events"
import { LLMock } from "@copilotkit/aimock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { describe, expect, it, onTestFinished } from "vitest"
import { portableSchema } from "../../../src/layers/models/chat/portableSchema.js"
import { anthropicError } from "../../support/anthropicServer.js"
import { chatServer, chunk } from "../../support/chatServer.js"
import { type Body, events, sse, startStream, status } from "../../support/modelServer.js"
import { resultsOf } from "../../support/sessions.js"
import {
  anthropic,
  infoOf,
  chat,
  converse,
  failureOf,
  inSession,
  Model,
  png,
  protocols,
  responses,
  start
} from "./harness.js"

const echo = (text: string) => ({ tool: "echo", input: { text } })
const withImage = { text: "See.", images: [{ bytes: png }] }
const imagesIn = (body: Body) => JSON.stringify(body).split(png.toString("base64")).length - 1

describe.each(protocols)("$name", (protocol) => {
  it("streams, runs parallel calls and hands reasoning back", async () => {
    const script = [
      [{ reasoning: "Hmm." }, "Calling.", echo("a"), echo("b")],
      [{ reasoning: " So." }, "Hello café."]
    ]
    const { model, requests } = await start(protocol, script)
    await inSession(model, (session) =>
      Effect.gen(function* () {
        const seen = yield* Effect.fork(
          Stream.runCollect(Stream.takeUntil(session.events, (e) => e.type === "turn/end"))
        )
        yield* Effect.yieldNow()
        expect(yield* session.prompt("Go.")).toMatchObject({ text: "Hello café.", usage: { outputTokens: 10 } })
        expect(resultsOf(session)).toEqual(["a", "b"])
        const deltas = [...(yield* Fiber.join(seen))].flatMap((e) => (e.type === "assistant/delta" ? [e.data] : []))
        const said = (kind: string) => deltas.flatMap((delta) => (delta.kind === kind ? [delta.text] : []))
        expect(said("reasoning").join("")).toBe("Hmm. So.")
        expect(said("text")).toEqual(["Call", "ing.", "Hello", " café."])
      })
    )
    expect(JSON.stringify(requests[1])).toContain(protocol.handedBack)
  })

  it("reads an independent mock's replies", async () => {
    const mock = new LLMock({ port: 0, host: "127.0.0.1", chunkSize: 3 })
    const toolCalls = ["a", "b"].map((text) => ({ name: "echo", arguments: JSON.stringify({ text }) }))
    mock.on({ hasToolResult: true }, { content: "Hello café.", reasoning: "Done now." })
    mock.on({ hasToolResult: false }, { toolCalls, reasoning: "Hmm." })
    const origin = await mock.start()
    onTestFinished(() => mock.stop())
    const turn = await converse(protocol.model({ baseUrl: `${origin}/v1` }), "Go.")
    expect(turn.text).toBe("Hello café.")
    expect(resultsOf(turn)).toEqual(["a", "b"])
    expect(turn.history.at(-1)?.content[0]).toMatchObject({ type: "reasoning", text: "Done now." })
  })

  it("sends the images of prompts and of tool results", async () => {
    const { model, requests } = await start(protocol, [[{ tool: "look" }, echo("a")]])
    await converse(model, withImage)
    expect(requests.map(imagesIn)).toEqual([1, 2])
  })

  it("sends a note in place of an image to a model that takes none", async () => {
    const { model, requests } = await start(protocol, [{ tool: "look" }], { images: false })
    await converse(model, withImage)
    expect(requests.map(imagesIn)).toEqual([0, 0])
    expect(JSON.stringify(requests[1])).toContain("Image dot.png left out: this model takes no images")
  })

  it("goes on without an image that the provider refuses, and still sends later ones", async () => {
    const refusal = status(400, anthropicError("invalid_request_error", "image exceeds 5 MB maximum"))
    const { model, requests } = await start(protocol, ["Seen.", { tool: "look" }, refusal, "Too large.", "Fine."])
    expect(await converse(model, withImage, "Look.", withImage)).toMatchObject({ text: "Fine." })
    expect(requests.map(imagesIn)).toEqual([1, 1, 2, 1, 2])
    expect(JSON.stringify(requests[4])).toMatch(/Image dot.png left out: .*exceeds 5 MB/)
  })

  it("closes the connection when the turn is cancelled", async () => {
    let arrived = (_: { closed: Promise<unknown> }) => {}
    const streaming = new Promise<{ closed: Promise<unknown> }>((resolve) => (arrived = resolve))
    const { model } = await start(protocol, [
      {
        raw: (response) =>
          startStream(response).write(protocol.keepAlive, () => arrived({ closed: once(response, "close") }))
      }
    ])
    await inSession(model, (session) =>
      Effect.gen(function* () {
        yield* session.followup("Go.")
        const { closed } = yield* Effect.promise(() => streaming)
        yield* session.cancel()
        yield* Effect.promise(() => closed)
        expect((yield* session.prompt("Again.")).text).toBe("done")
      })
    )
  })

  it("retries a stream whose connection is cut, and runs none of its calls", async () => {
    const begun = protocol.cutByLimit
      .slice(0, protocol === anthropic ? -2 : -1)
      .map(sse)
      .join("")
    const { model } = await start(protocol, [{ raw: (r) => startStream(r).write(begun, () => r.destroy()) }, "Whole."])
    expect(await converse(model, "Go.")).toMatchObject({ text: "Whole.", history: { length: 2 } })
  })

  it("names a wrong key without showing it", async () => {
    const { baseUrl } = await protocol.serve([], { apiKey: "another" })
    const error = await failureOf(protocol.model({ baseUrl }))
    expect(error).toMatchObject({ reason: "authentication", message: expect.stringContaining("the apiKey option") })
    expect(JSON.stringify(error)).not.toContain("sk-test")
  })

  it("follows no redirect", async () => {
    const other = await protocol.serve([])
    const { model } = await start(protocol, () => status(307, "", { location: `${other.baseUrl}/messages` }))
    expect((await failureOf(model)).message).toContain("Check the base URL")
    expect(other.connections()).toBe(0)
  })

  it("says so when the base URL is a web page", async () => {
    const { model } = await start(protocol, () => status(200, "<html>Hi</html>", { "content-type": "text/html" }))
    expect((await failureOf(model)).message).toMatch(/Check .*the base URL/)
  })
})

it("carries one conversation through every protocol and back", async () => {
  const step = (id: string) => [
    [{ reasoning: "Hmm." }, { tool: "echo", id }],
    [{ reasoning: "Hmm." }, "Next."]
  ]
  const ids = ["functions.echo:0", "x".repeat(80), "c"]
  const servers = await Promise.all(protocols.map((protocol, index) => start(protocol, step(ids[index]))))
  const models = servers.map(({ model }) => model)
  const texts = await inSession(models, (session) =>
    Effect.forEach([...models, ...models], ({ name }) =>
      Effect.zipRight(
        session.setModel(name),
        Effect.map(session.prompt("Go."), ({ text }) => text)
      )
    )
  )
  expect(texts).toEqual(["Next.", "Next.", "Next.", "done", "done", "done"])
})

it("marks Anthropic's system prompt, the last request's end and this one's, and counts the cache", async () => {
  const { model, requests } = await start(anthropic, [echo("a"), echo("b")])
  const { usage } = await converse(model, "Go.")
  expect(requests[2].system[0].cache_control).toEqual({ type: "ephemeral" })
  const marked = requests[2].messages.map(({ content }: Body) => "cache_control" in content.at(-1))
  expect(marked).toEqual([false, false, true, false, true])
  expect(usage).toEqual({
    inputTokens: 300,
    outputTokens: 15,
    cacheReadTokens: 210,
    cacheWriteTokens: 60,
    cost: 0.000381
  })
})

it("passes on each provider's own options", async () => {
  const sent = async (protocol: typeof chat, providerOptions: Body) => {
    const { model, requests } = await start(protocol, [], { providerOptions })
    await converse(model, "Go.")
    return requests[0]
  }
  expect(await sent(chat, { thinking: { type: "disabled" } })).toMatchObject({ thinking: { type: "disabled" } })
  expect(await sent(anthropic, { effort: "low" })).toMatchObject({
    output_config: { effort: "low" }
  })
  expect(await sent(responses, { reasoningEffort: "low" })).toMatchObject({ reasoning: { effort: "low" } })
})

it("takes a model from an AI SDK package, and refuses one of another version", async () => {
  const { createOpenAI } = await import("@ai-sdk/openai")
  const { baseUrl } = await responses.serve([echo("a"), "Fine."])
  const model = createOpenAI({ baseURL: baseUrl, apiKey: "k" }).responses("gpt-5")
  const options = { providerOptions: { openai: { store: false } } }
  expect(await converse(Model.fromAiSdk(model, options), "Go.")).toMatchObject({ text: "Fine.", steps: 2 })
  const older = Model.fromAiSdk({ provider: "p", modelId: "m", specificationVersion: "v2" })
  await expect(converse(older)).rejects.toThrow("Bridle needs v3")
})

describe("Chat Completions alone", () => {
  it("only ever appends to a request, over one connection", async () => {
    const { model, requests, connections } = await start(chat, [echo("北".repeat(2000)), echo("b")])
    await converse(model, "Go.", "More.")
    const texts = requests.map((body) => JSON.stringify(body).slice(0, -2))
    expect(texts.slice(1).map((text, index) => text.startsWith(texts[index]))).toEqual([true, true, true])
    expect(connections()).toBe(1)
  })

  it("learns that llama.cpp takes no images, and its window", async () => {
    const { baseUrl, requests } = await chatServer([], { images: false, contextWindow: 9000 })
    const model = Model.openaiCompatible("m", { baseUrl })
    await converse(model, withImage)
    expect(JSON.stringify(requests[0])).toContain("this model takes no images")
    expect(await infoOf(model)).toEqual({ contextWindow: 9000, images: true })
  })

  it("reads a reply that is not streamed", async () => {
    const completion = { choices: [{ message: { content: "Whole." }, finish_reason: "stop" }] }
    expect((await converse((await start(chat, [status(200, completion)])).model, "Go.")).text).toBe("Whole.")
  })

  it.each(["insufficient_system_resource", "aborted"])("retries a reply that ends with %s", async (reason) => {
    const { model } = await start(chat, [events(chunk({ content: "Half" }, reason)), "Whole."])
    expect((await converse(model, "Go.")).text).toBe("Whole.")
  })

  it("leaves out of a schema only what local servers refuse", () => {
    const kept = { a: { pattern: "^a$" }, pattern: { $ref: "#/$defs/D" } }
    const properties = { ...kept, any: true, b: { pattern: "b", required: true }, c: { items: { $ref: "#/gone" } } }
    expect(portableSchema({ properties, required: ["a"], $defs: { D: {} } })).toEqual({
      properties: { ...kept, any: {}, b: {}, c: { items: {} } },
      required: ["a"],
      $defs: { D: {} }
    })
  })
})
