import * as Effect from "effect/Effect"
import sharp from "sharp"
import { expect, it } from "vitest"
import { chatServer } from "../../support/chatServer.js"
import type { Body } from "../../support/modelServer.js"
import { anthropic, chat, converse, inSession, Model, png, start } from "./harness.js"

const blank = (width: number, height: number) => sharp({ create: { width, height, channels: 3, background: "red" } })

/** A small picture, padded to this size. */
const padded = (size: number, name: string) => ({
  name,
  bytes: Buffer.concat([png, Buffer.alloc(size - png.length, name)])
})

const showing = (...images: Array<{ bytes: Buffer }>) => ({ text: "See.", images })

const blocksOf = ({ messages }: Body): Array<Body> => messages.flatMap(({ content }: Body) => content)
const notesIn = (body: Body) => [...JSON.stringify(body).matchAll(/\[Image (\w+) left out/g)].map(([, name]) => name)

it("scales what is too wide or too heavy, upright, and sends the same bytes each time", async () => {
  const wide = await blank(9000, 90).png().toBuffer()
  const turned = await blank(2400, 120).withMetadata({ orientation: 6 }).jpeg().toBuffer()
  const { model, requests, refusals } = await start(anthropic, [])
  await converse(model, showing({ bytes: wide }, { bytes: turned }, padded(5e6, "heavy"), { bytes: png }), "Again.")
  const [first, second] = requests.map((body) => blocksOf(body).flatMap(({ source }) => source?.data ?? []))
  const sent = await Promise.all(first.map((data) => sharp(Buffer.from(data, "base64")).metadata()))
  expect(sent.map(({ format, width, height }) => `${format} ${width}x${height}`)).toEqual([
    "png 2000x20",
    "jpeg 100x2000",
    "png 1x1",
    "png 1x1"
  ])
  expect([first[3], second, refusals]).toEqual([png.toString("base64"), first, []])
})

it("lets the oldest go before a request is too large, several at a time", async () => {
  const { model, requests, refusals } = await start(anthropic, [])
  const images = Array.from({ length: 9 }, (_, n) => padded(3e6, `i${n}`))
  await converse(model, showing(...images.slice(0, 7)), showing(images[7]), showing(images[8]))
  expect(refusals).toEqual([])
  expect(requests.map(notesIn)).toEqual([[], ["i0", "i1", "i2", "i3"], ["i0", "i1", "i2", "i3"]])
})

it("keeps to a hundred images, and drops the same ones when the history is read afresh", async () => {
  const { model, requests } = await start(chat, [])
  const batch = (from: number) => showing(...Array.from({ length: 30 }, (_, n) => padded(200, `i${from + n}`)))
  await inSession(model, (session) =>
    Effect.gen(function* () {
      for (const from of [0, 30, 60, 90, 120]) yield* session.prompt(batch(from))
      yield* session.replaceHistory({ start: 0, count: 0 }, [])
      yield* session.prompt("More.")
    })
  )
  expect(requests.map((body) => notesIn(body).length)).toEqual([0, 0, 0, 60, 60, 60])
})

it("meets a gateway's lower limit by dropping the oldest", async () => {
  const { baseUrl, requests } = await chatServer([], { maxBytes: 100_000 })
  const turn = await converse(
    Model.openaiCompatible("m", { baseUrl }),
    ...["a", "b", "c"].map((name) => showing(padded(30_000, name)))
  )
  expect([turn.text, notesIn(requests[2])]).toEqual(["done", ["a", "b"]])
})
