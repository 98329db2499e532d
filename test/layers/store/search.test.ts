import { it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { afterAll, beforeAll, describe, expect } from "vitest"
import { Host } from "../../../src/index.js"
import { searchIn } from "../../../src/layers/shared/log/searchIn.js"
import * as JsonlStore from "../../../src/layers/store/JsonlStore.js"
import * as MemoryStore from "../../../src/layers/store/MemoryStore.js"
import * as DatabaseLive from "../../../src/programs/host/cluster/DatabaseLive.js"
import { SessionStore } from "../../../src/services/SessionStore.js"
import { tempFolder } from "../../support/files.js"
import { initdb, startPostgres } from "../../support/postgres.js"

const content = (text) => [{ type: "text", text }]
const asked = (text, kind = "user") => [
  "user/message",
  { id: "m", role: "user", content: content(text), source: { kind } }
]
const answered = (text) => [
  "assistant/message",
  { turn: 1, step: 1, message: { role: "assistant", content: content(text) } }
]
const titled = (title) => ["session/title", { title }]

const finds = (layer: Effect.Effect<Layer.Layer<SessionStore, unknown>>) =>
  it.scopedLive("finds the same sessions by words, filters and pages, and follows changes", () =>
    Effect.gen(function* () {
      const store = yield* Effect.provide(SessionStore, yield* Layer.build(yield* layer))
      let time = 0
      const events = (from, pairs) =>
        pairs.map(([type, data], index) => ({ type, data, seq: from + index, time: ++time }))
      const create = (id, pairs, more = {}) =>
        Effect.scoped(
          store.create({
            header: { version: 1, id, createdAt: 0, cwd: "/a", agentPreset: "p", ...more },
            events: events(0, pairs)
          })
        )
      const ids = (query) => Effect.map(searchIn(store, query), (found) => found.map(({ id }) => id).join(" "))

      yield* create("cart", [
        titled("Checkout"),
        asked("Why is the Café's total wrong?"),
        answered("One two three four five src/round_cents.ts \0\ud800 rounds.")
      ])
      yield* create("hook", [asked("総計が間違っています total", "webhook"), asked("hidden", "plugin")], {
        origin: "webhook",
        owner: "acme"
      })
      yield* create("child", [asked("total")], { origin: "subagent", parentSession: "cart" })
      yield* create("moved", [
        ["workspace/moved", { cwd: "/b" }],
        ["user/message", { broken: true }]
      ])
      yield* create("blank", [])

      const cases = [
        [{ text: "total" }, "hook cart"],
        [{ text: "CAFE checko round_cents.ts" }, "cart"],
        [{ text: "total absent" }, ""],
        [{ text: "間違" }, "hook"],
        [{ text: "hidden" }, ""],
        [{ text: `"total* (') -:& \0` }, "hook cart"],
        [{ text: "total OR absent" }, ""],
        [{ text: "%" }, ""],
        [{ text: "" }, "moved hook cart blank"],
        [{ text: "total", subagents: true, offset: 1, limit: 1 }, "hook"],
        [{ text: "total", owner: "acme" }, "hook"],
        [{ text: "total", origin: "person" }, "cart"],
        [{ origin: "subagent" }, "child"],
        [{ text: "", workspace: "/b" }, "moved"],
        [{ idPrefix: "c", subagents: true }, "child cart"],
        [{ ids: [] }, ""],
        [{ ids: ["cart", "hook"], exceptIds: ["hook"] }, "cart"]
      ]
      for (const [query, expected] of cases) expect([query, yield* ids(query)]).toEqual([query, expected])
      expect(yield* searchIn(store, { text: "cents" })).toMatchObject([
        { title: "Checkout", workspace: "/a", excerpt: expect.stringMatching(/^…three four five src/) }
      ])

      yield* Effect.scoped(
        Effect.flatMap(store.claim("cart"), ({ epoch }) =>
          store.append("cart", { epoch, expectedSeq: 3 }, events(3, [titled("Basket"), answered("Mended.")]))
        )
      )
      expect([yield* ids({ text: "basket mended cafe" }), yield* ids({ text: "checkout" })]).toEqual(["cart", ""])
      yield* store.delete("cart")
      yield* create("cart", [asked("Afresh")])
      expect([yield* ids({ text: "cafe" }), yield* ids({ text: "afresh" })]).toEqual(["", "cart"])
    })
  )

describe("a store with no index", () => finds(Effect.succeed(MemoryStore.layer)))
describe("files", () => finds(Effect.sync(() => JsonlStore.layer(tempFolder({})))))
describe.skipIf(!initdb)("PostgreSQL", () => {
  let postgres
  beforeAll(async () => void (postgres = await startPostgres()))
  afterAll(() => postgres?.remove())
  finds(
    Effect.promise(async () =>
      Host.layer({ overrides: DatabaseLive.layer(Redacted.make(await postgres.newDatabase())) })
    )
  )
})
