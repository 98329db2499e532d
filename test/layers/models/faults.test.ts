// Faults of real servers that have broken other agents.
import { setImmediate } from "node:timers/promises"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { Message } from "../../../src/index.js"
import { chatServer, chunk } from "../../support/chatServer.js"
import { type Body, events, type Raw, type Script, sse, startStream, status } from "../../support/modelServer.js"
import { resultsOf } from "../../support/sessions.js"
import { chat, converse, failureOf, infoOf, inSession, Model, protocols, start } from "./harness.js"

const fragment = (fields: object, input: string, name?: string) =>
  chunk({ tool_calls: [{ ...fields, function: { name, arguments: input } }] })

describe("Ollama cuts a long prompt silently", () => {
  /** Its Chat Completions route answers whatever the length. A byte is a token. */
  const ollama = async (script: Script, { loaded = true, native = true } = {}) => {
    const trials: Array<Body> = []
    const trial = (body: Body) => {
      trials.push(body)
      loaded = true
      const refuses = body.truncate === false && body.shift === false && JSON.stringify(body.messages).length > 4096
      return refuses ? status(400, { error: "the input length exceeds the context length" }) : status(200, {})
    }
    const routes = {
      "/api/ps": () => status(200, { models: loaded ? [{ model: "tiny:latest", context_length: 4096 }] : [] }),
      "/api/show": () => status(200, { capabilities: ["completion", "tools"] }),
      ...(native && { "/api/chat": trial })
    }
    const server = await chatServer(script, { dialect: "ollama", routes })
    return { ...server, trials, model: Model.ollama("tiny", { baseUrl: server.origin }) }
  }
  const refusal = /window of 4096 tokens.*OLLAMA_CONTEXT_LENGTH/

  it.each([{ loaded: true }, { loaded: false }, { native: false }])("so it is refused first: %o", async (options) => {
    const { model, requests } = await ollama([], options)
    await expect(converse(model, "x".repeat(20_000))).rejects.toThrow(refusal)
    expect(requests).toEqual([])
  })

  it("so a tool result that outgrows the window ends the turn", async () => {
    const { model, requests } = await ollama([{ tool: "echo", input: { text: "x".repeat(3000) } }])
    expect(await failureOf(model)).toMatchObject({ reason: "context-overflow" })
    expect(requests).toHaveLength(1)
  })

  it("even when it is used as openai-compatible", async () => {
    const { baseUrl } = await ollama([])
    await expect(converse(Model.openaiCompatible("tiny", { baseUrl }), "x".repeat(9000))).rejects.toThrow(refusal)
  })

  it("but a prompt that surely fits costs no trial", async () => {
    const { model, trials, requests } = await ollama([[{ reasoning: "Hmm." }, { tool: "echo" }]])
    expect((await converse(model, "Go.")).text).toBe("done")
    expect(trials).toEqual([])
    expect(requests[1].messages[2]).toMatchObject({ reasoning: "Hmm." })
    expect(await infoOf(model)).toEqual({ contextWindow: 4096, images: false })
  })
})

it("DeepSeek wants reasoning on every assistant message, even one that had none", async () => {
  const { model, requests } = await start(chat, ["Plain.", [{ reasoning: "Hmm." }, "Thought."]])
  await converse(model, "1", "2", "3")
  const replies = requests[2].messages.filter(({ role }: Body) => role === "assistant")
  expect(replies.map((reply: Body) => reply.reasoning_content)).toEqual(["", "Hmm."])
})

it.each([
  ["repeated", { id: "a", index: 0 }, { index: 0 }, { id: "b", index: 0 }, { index: 0 }],
  ["missing", { id: "a" }, {}, { id: "b" }, {}],
  ["missing, as are the ids", {}, {}, {}, {}]
])("call indexes are %s", async (_, a, restOfA, b, restOfB) => {
  const reply = events(
    fragment(a, '{"text":', "echo"),
    fragment(restOfA, '"a"}'),
    fragment(b, '{"text":', "echo"),
    fragment(restOfB, '"b"}'),
    chunk({}, "tool_calls")
  )
  expect(resultsOf(await converse((await start(chat, [reply])).model, "Go."))).toEqual(["a", "b"])
})

it("fragments of two calls alternate", async () => {
  const reply = events(
    ...[0, 1].map((index) => fragment({ id: `c${index}`, index }, '{"text":', "echo")),
    ...[0, 1].map((index) => fragment({ index }, `"${index}"}`)),
    chunk({}, "tool_calls")
  )
  expect(resultsOf(await converse((await start(chat, [reply])).model, "Go."))).toEqual(["0", "1"])
})

it("a whole call ends with `stop`", async () => {
  const { model } = await start(chat, [events(fragment({ id: "a" }, '{"text":"a"}', "echo"), chunk({}, "stop"))])
  expect(resultsOf(await converse(model, "Go."))).toEqual(["a"])
})

it.each([[[]], [null]])("usage comes after the finish, with choices of %j", async (choices) => {
  const usage = { prompt_tokens: 9, completion_tokens: 2, prompt_cache_hit_tokens: 4 }
  const early = { ...chunk({ content: "Hi." }, "stop"), usage: { prompt_tokens: 1 } }
  const turn = await converse((await start(chat, [events(early, { choices, usage })])).model, "Go.")
  expect(turn).toMatchObject({ text: "Hi.", usage: { inputTokens: 9, outputTokens: 2, cacheReadTokens: 4 } })
})

it("strict templates refuse a later system message, so context goes as user text", async () => {
  const { model, requests } = await start(chat, [])
  await inSession(model, (session) =>
    Effect.all([session.prompt("1"), session.inject(Message.pluginMessage("p", "Context.")), session.prompt("2")])
  )
  expect(requests[1].messages.map(({ role }: Body) => role)).toEqual(["system", "user", "assistant", "user", "user"])
})

describe.each(protocols)("$name", (protocol) => {
  const begun = protocol.unfinished("Half")

  it("call ids repeat", async () => {
    const call = (text: string) => ({ tool: "echo", id: "call_0", input: { text } })
    const turn = await converse((await start(protocol, [call("a"), [call("b"), call("c")]])).model, "Go.")
    expect([turn.text, ...resultsOf(turn)]).toEqual(["done", "a", "b", "c"])
  })

  it("arguments are empty or broken, and would spoil the history", async () => {
    const calls = ["", '{"a":', "[1]"].map((input) => ({ tool: "echo", input }))
    const turn = await converse((await start(protocol, [calls])).model, "Go.")
    expect(resultsOf(turn)).toEqual(["no text", expect.stringMatching(/^Error/), expect.stringMatching(/^Error/)])
    expect(turn.text).toBe("done")
  })

  it("a call is cut by the output limit, so it does not run", async () => {
    const { model } = await start(protocol, [events(...protocol.cutByLimit), events(...protocol.cutByLimit)])
    const turn = await converse(model, "Go.", "Again.")
    expect([turn.stopReason, resultsOf(turn)]).toEqual(["max-tokens", []])
  })

  it("an assistant message is empty, or holds only reasoning", async () => {
    const { model } = await start(protocol, [[], { reasoning: "Hmm." }, " \n"])
    expect((await converse(model, "1", "2", "3", "4")).text).toBe("done")
  })

  it.each([
    ["a dead stream closes cleanly", events(...begun), "connection"],
    ["an error comes inside a 200", events(...begun, protocol.lateError), "busy"]
  ])("%s", async (_, fault, reason) => {
    const { history } = await converse((await start(protocol, [fault, "Whole."])).model, "Go.")
    expect(history.slice(1).map(({ content }) => Message.textOf(content))).toEqual(["Whole."])
    const { model, requests } = await start(protocol, () => fault)
    expect(await failureOf(model)).toMatchObject({ reason })
    expect(requests).toHaveLength(3)
  })

  it("keep-alives hide a stall", async () => {
    const stall: Raw = {
      raw: (response) => {
        startStream(response).write(begun.map(sse).join(""))
        const timer = setInterval(() => response.write(protocol.keepAlive), 5)
        response.on("close", () => clearInterval(timer))
      }
    }
    const { model } = await start(protocol, () => stall, { stallTimeout: "100 millis" })
    expect(await failureOf(model)).toMatchObject({ reason: "connection", message: expect.stringContaining("no data") })
  })

  it("characters are split, in a reply and in a tool result", async () => {
    const ending = protocol.cutByLimit.slice(protocol.name === "Anthropic" ? -2 : -1)
    const bytes = Buffer.from([...protocol.unfinished("北京😀"), ...ending].map(sse).join(""))
    const byteByByte: Raw = {
      raw: async (response) => {
        startStream(response)
        for (const byte of bytes) await setImmediate(response.write(Buffer.of(byte)))
        response.end()
      }
    }
    const { model, requests } = await start(protocol, [{ tool: "echo", input: { text: "cut \ud83d" } }, byteByByte])
    expect((await converse(model, "A backslash: \\ud83d")).text).toBe("北京😀")
    expect(JSON.stringify(requests[1])).toContain("cut \ufffd")
    expect(JSON.stringify(requests[1])).toContain("A backslash: \\\\ud83d")
  })
})
