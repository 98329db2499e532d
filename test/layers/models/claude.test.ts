import * as fs from "node:fs"
import * as path from "node:path"
import { setTimeout } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { describe, expect, it } from "vitest"
import type { SessionHandle } from "../../../src/index.js"
import { anthropicEvents, anthropicServer, staleThinking } from "../../support/anthropicServer.js"
import { projectRoot } from "../../support/files.js"
import { type Body, events, type Raw, sse, startStream } from "../../support/modelServer.js"
import { eventsOf, toolOf } from "../../support/sessions.js"
import { anthropic, apiKey, converse, failureOf, inSession, Model, png, start } from "./harness.js"

/** Two turns on each side of a change of tools. */
const addingATool = (session: SessionHandle) =>
  Effect.gen(function* () {
    yield* session.prompt("1")
    yield* Scope.extend(session.registry.tool(toolOf("new", Effect.succeed)), session.scope)
    yield* session.prompt("2")
    return yield* session.prompt("3")
  })

const thoughtsIn = ({ messages }: Body) => messages.filter(({ content }: Body) => content[0].type === "thinking").length

it("asks for stale thinking to be dropped, so a new tool costs no refusal", async () => {
  const { model, requests, refusals } = await start(anthropic, [])
  expect((await inSession(model, addingATool)).text).toBe("done")
  expect([refusals, staleThinking(requests[2])]).toEqual([[], [1]])
})

it.each([
  ["ignored", 1],
  ["refused", 2]
] as const)(
  "where that setting is %s, leaves the stale thinking out itself, and keeps what comes later",
  async (binding, refused) => {
    const { baseUrl, requests, refusals } = await anthropicServer([], { binding })
    expect((await inSession(anthropic.model({ baseUrl }), addingATool)).text).toBe("done")
    expect(refusals).toHaveLength(refused)
    expect(requests.map(thoughtsIn)).toEqual([0, 0, 1])
  }
)

it.each([
  [
    "claude-opus-5-6",
    {},
    { type: "adaptive", display: "summarized", block_binding: { prefix_mismatch_behavior: "drop_block" } }
  ],
  [
    "claude-opus-5-6",
    { thinking: { type: "adaptive", display: "omitted" } },
    { display: "omitted", block_binding: {} }
  ],
  ["claude-haiku-5-5", { thinking: { type: "disabled" } }, { type: "disabled" }]
])("%s with %j thinks as it is told", async (id, providerOptions, thinking) => {
  const { baseUrl, requests } = await anthropicServer()
  await converse(Model.anthropic(id, { apiKey, baseUrl, providerOptions }), "Go.")
  expect(requests[0].thinking).toMatchObject(thinking)
})

it("does not turn thinking on for an older model", async () => {
  const { baseUrl, requests } = await anthropicServer()
  await converse(Model.anthropic("claude-opus-4-20250514", { apiKey, baseUrl }), "Go.")
  expect(requests[0].thinking).toBeUndefined()
})

it("waits through a long think that sends only pings", async () => {
  const all = anthropicEvents([{ reasoning: "" }, "Thought."]).map(sse)
  const slow: Raw = {
    raw: async (response) => {
      startStream(response).write(all.slice(0, 3).join(""))
      for (let n = 0; n < 40; n++) await setTimeout(25, response.write(anthropic.keepAlive))
      response.end(all.slice(3).join(""))
    }
  }
  const { model } = await start(anthropic, [slow], { stallTimeout: "700 millis" })
  expect((await converse(model, "Go.")).text).toBe("Thought.")
})

it("names a workspace in a header", async () => {
  const { baseUrl } = await anthropicServer([], { workspace: "w1" })
  expect((await converse(anthropic.model({ baseUrl, headers: { "anthropic-workspace-id": "w1" } }), "Go.")).text).toBe(
    "done"
  )
})

it("gives a refusal's category and explanation", async () => {
  const all: Array<Body> = anthropicEvents([], "refusal")
  all.at(-2).delta.stop_details = { type: "refusal", category: "cyber", explanation: "It looks like an exploit." }
  expect((await failureOf((await start(anthropic, [events(...all)])).model)).message).toContain(
    "cyber: It looks like an exploit"
  )
})

describe("specification 4", () => {
  it("runs a tool turn, with the images of prompts and of results", async () => {
    const { createAnthropic } = await import("ai-sdk-anthropic-4")
    const { baseUrl, requests } = await anthropicServer([{ tool: "look" }, "Seen."])
    const model = createAnthropic({ baseURL: baseUrl, apiKey: "k" })("claude-sonnet-5-5")
    expect(model.specificationVersion).toBe("v4")
    const turn = await converse(Model.fromAiSdk(model), { text: "See.", images: [{ bytes: png }] })
    expect(turn).toMatchObject({ text: "Seen.", usage: { cost: expect.any(Number) } })
    expect(JSON.stringify(requests[1]).split(png.toString("base64"))).toHaveLength(3)
    expect([thoughtsIn(requests[1]), staleThinking(requests[1])]).toEqual([1, []])
  })

  it("retries an interrupted reply, and warns of parts that it cannot read", async () => {
    const finishes = ["interrupted", "stop"]
    const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } }
    const doStream = async () => ({
      stream: ReadableStream.from([
        { type: "custom", kind: "p.widget" },
        { type: "text-delta", id: "1", delta: finishes[0] },
        { type: "finish", usage, finishReason: { unified: finishes.shift() } }
      ])
    })
    await inSession(Model.fromAiSdk({ specificationVersion: "v4", provider: "p", modelId: "m", doStream }), (session) =>
      Effect.map(session.prompt("Go."), ({ text }) => {
        expect(text).toBe("stop")
        expect(eventsOf(session, "session/notice")).toMatchObject([{ text: expect.stringContaining("custom") }])
      })
    )
  })
})

describe("the manual's recipe", () => {
  const manual = fs.readFileSync(path.join(projectRoot, "docs/providers.md"), "utf8")

  /** Runs the snippet that imports `name`, with these settings added to the ones that it gives. */
  const recipe = (name: string, create: (settings: object) => unknown, settings: object) => {
    const code = manual.split("```").find((each) => each.includes(`import { ${name} }`)) ?? ""
    const body = code.replace(/^(ts|import .*)$/gm, "").replace("export const model =", "return")
    // oxlint-disable-next-line no-implied-eval
    return new Function("Model", name, body)(Model, (given: object) => create({ ...given, ...settings }))
  }

  it("for Bedrock signs its requests, and survives a new tool", async () => {
    const { createBedrockAnthropic } = await import("@ai-sdk/amazon-bedrock/anthropic")
    const path = "/model/us.anthropic.claude-sonnet-5-5/invoke-with-response-stream"
    const { origin, headers, refusals } = await anthropicServer([{ tool: "echo" }], {
      platform: { name: "bedrock", path }
    })
    const settings = { baseURL: origin, accessKeyId: "id", secretAccessKey: "secret" }
    const turn = await inSession(recipe("createBedrockAnthropic", createBedrockAnthropic, settings), addingATool)
    expect([turn.text, turn.usage.cost, refusals]).toEqual(["done", expect.any(Number), []])
    expect(headers[0].authorization).toMatch(/^AWS4-HMAC-SHA256 Credential=id\/\d+\/us-east-1\/bedrock/)
  })

  it("for Vertex sends its token, and survives a new tool", async () => {
    const { createVertexAnthropic } = await import("@ai-sdk/google-vertex/anthropic")
    const platform = { name: "vertex", path: "/claude-sonnet-5-5:streamRawPredict" } as const
    const { origin, headers, refusals } = await anthropicServer([{ tool: "echo" }], { platform })
    const settings = { baseURL: origin, generateAuthToken: async () => "token" }
    const turn = await inSession(recipe("createVertexAnthropic", createVertexAnthropic, settings), addingATool)
    expect([turn.text, turn.usage.cost, refusals]).toEqual(["done", expect.any(Number), []])
    expect(headers[0].authorization).toBe("Bearer token")
  })
})
