import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Sessions, SessionStore } from "../../../src/index.js"
import { FakeSessionStore } from "../../../src/testing.js"
import { allow, refund, world } from "./world.js"

describe("the index", () => {
  const listed = ({ process }, overrides = []) =>
    Effect.map(
      process(() => Sessions.waiting(), overrides),
      (all) => all.map(({ sessionId }) => sessionId)
    )

  it.live("is made anew when it is missing or damaged, and follows logs that came or went behind its back", () =>
    Effect.gen(function* () {
      const made = world(refund("7"))
      const [index, sessions] = ["index", "sessions"].map((name) => path.join(made.home, name))
      yield* made.ask()
      expect(yield* listed(made)).toEqual(["s"])
      fs.rmSync(index, { recursive: true })
      expect(yield* listed(made)).toEqual(["s"])
      for (const name of fs.readdirSync(index)) fs.writeFileSync(path.join(index, name), "not a database".repeat(999))
      expect(yield* listed(made)).toEqual(["s"])

      const log = fs.readFileSync(path.join(sessions, "s.jsonl"), "utf8")
      fs.writeFileSync(path.join(sessions, "t.jsonl"), log.replace('"id":"s"', '"id":"t"').trimEnd())
      fs.writeFileSync(path.join(sessions, "broken.jsonl"), "{\n")
      fs.rmSync(path.join(sessions, "s.jsonl"))
      expect(yield* listed(made)).toEqual(["t"])
    })
  )

  it.live("shows one process what another does", () =>
    Effect.gen(function* () {
      const { process, ask, resumed, home } = world(refund("7"))
      fs.mkdirSync(path.join(home, "sessions"))
      yield* process(function* () {
        expect(yield* Sessions.waiting()).toEqual([])
        const { waiting } = yield* ask()
        expect(yield* Sessions.waiting()).toEqual(JSON.parse(JSON.stringify(waiting)))
        yield* resumed((session) => session.answer(waiting[0].id, allow))
        expect(yield* Sessions.waiting()).toEqual([])
      })
    })
  )

  it.effect("is not needed: a store of the program's own is read instead", () =>
    Effect.gen(function* () {
      const { pending: _pending, ...own } = yield* Effect.provide(SessionStore, FakeSessionStore.make().layer)
      const made = world(refund("7"))
      const overrides = [Layer.succeed(SessionStore, own)]
      yield* made.process(function* () {
        yield* (yield* Sessions.open({ id: "s" })).prompt("Go.")
      }, overrides)
      expect(yield* listed(made, overrides)).toEqual(["s"])
    })
  )
})
