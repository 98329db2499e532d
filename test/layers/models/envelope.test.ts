import * as Effect from "effect/Effect"
import * as fc from "effect/FastCheck"
import { expect, it } from "vitest"
import { Envelope } from "../../../src/layers/models/chat/Envelope.js"
import { ChatReply } from "../../../src/layers/models/chat/ChatReply.js"
import { resolveEndpoint } from "../../../src/layers/models/Endpoint.js"
import { chunk } from "../../support/chatServer.js"

it("opens only a chunk that differs in its text alone", () => {
  const envelope = new Envelope("content")
  envelope.learn(JSON.stringify(chunk({ content: "a" })), "a")
  expect(envelope.open(JSON.stringify(chunk({ content: '"北"\n' })))).toBe('"北"\n')
  for (const other of [
    chunk({ content: "b" }, "stop"),
    chunk({ content: "b", reasoning: "c" }),
    chunk({ content: null })
  ]) {
    expect(envelope.open(JSON.stringify(other))).toBeUndefined()
  }
})

it("gives the same reply as parsing every chunk whole", () => {
  const text = fc.constantFrom("a", "", '"', "\\", '"content":"a"', "😀", null)
  const call = fc.constant([{ index: 0, function: { arguments: "1" } }])
  const delta = fc.oneof(
    fc.record({ content: text }),
    fc.record(
      { reasoning_content: text, reasoning: text, content: text, refusal: text, tool_calls: call },
      { requiredKeys: [] }
    )
  )
  const read = (chunks: Array<object>, indent: number) => {
    const deltas: Array<unknown> = []
    const reply = new ChatReply(Effect.runSync(resolveEndpoint("ollama", "m", {})), false, (each) => deltas.push(each))
    for (const each of [...chunks, chunk({}, "stop")]) reply.add(JSON.stringify(each, null, indent))
    return [reply.result(), deltas]
  }
  const agrees = fc.property(fc.array(delta, { maxLength: 30 }), (deltas) => {
    const chunks = deltas.flatMap((each) => [chunk(each), chunk(each)])
    // Indented JSON has a space after each key, so no envelope is learnt from it.
    expect(read(chunks, 0)).toEqual(read(chunks, 1))
  })
  fc.assert(agrees, { seed: 1, numRuns: 300 })
})
