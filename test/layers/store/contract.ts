import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { YieldWrap } from "effect/Utils"
import type { SessionEvent, SessionHeader } from "../../../src/services/SessionEvent.js"
import { SessionStore, type SessionStoreService, type StoreError } from "../../../src/services/SessionStore.js"

export const header = (id: string, more: Partial<SessionHeader> = {}): SessionHeader => ({
  version: 1,
  id,
  createdAt: 1,
  cwd: "/project",
  agentPreset: "standard",
  ...more
})

export const event = (seq: number, more: Partial<SessionEvent> = {}): SessionEvent => ({
  type: "note",
  seq,
  time: 10 + seq,
  data: { text: `né 漢字 🐎 ${seq}` },
  ...more
})

export const reasonOf = <R>(attempt: Effect.Effect<unknown, StoreError, R>) =>
  Effect.match(attempt, { onFailure: (error) => error.reason, onSuccess: () => "succeeded" })

/** What every `SessionStore` promises. Each build of `layer` must give an empty store. */
export const sessionStoreContract = (layer: Layer.Layer<SessionStore, unknown>) => {
  type Step = YieldWrap<Effect.Effect<unknown, unknown, Scope.Scope>>
  const test = (name: string, body: (store: SessionStoreService) => Generator<Step, void, never>) =>
    it.live(name, () =>
      Effect.flatMap(SessionStore, (store) => Effect.gen(() => body(store))).pipe(Effect.scoped, Effect.provide(layer))
    )

  test("reads back what was created and appended, while the writer is at work", function* (store) {
    const { epoch } = yield* store.create({ header: header("a"), events: [event(0)] })
    const odd = event(2, {
      ignorable: true,
      data: { text: "\0 \n \u2028 \ud800 '; --", list: [null, 1.5], z: 1, a: 2 }
    })
    yield* store.append("a", { epoch, expectedSeq: 1 }, [event(1), odd])
    const read = yield* store.read("a")
    expect(read).toEqual({ header: header("a"), events: [event(0), event(1), odd] })
    // A resumed session must send the same bytes, or the provider's cache misses.
    expect(JSON.stringify(read.events[2].data)).toBe(JSON.stringify(odd.data))
  })

  test("refuses an id that is taken, and keeps the first log", function* (store) {
    const again = reasonOf(store.create({ header: header("a"), events: [] }))
    yield* Effect.scoped(
      Effect.gen(function* () {
        yield* store.create({ header: header("a"), events: [event(0)] })
        expect(yield* again).toBe("exists")
      })
    )
    expect(yield* again).toBe("exists")
    expect((yield* store.claim("a")).events).toEqual([event(0)])
  })

  test("gives a log to one of many takers", function* (store) {
    const race = (take: Effect.Effect<unknown, StoreError, Scope.Scope>) =>
      Effect.scoped(Effect.all(Array(8).fill(reasonOf(take)), { concurrency: "unbounded" }))
    const created = yield* race(store.create({ header: header("a"), events: [] }))
    expect(created.sort()).toEqual([...Array(7).fill("exists"), "succeeded"])
    expect((yield* race(store.claim("a"))).sort()).toEqual([...Array(7).fill("locked"), "succeeded"])
  })

  test("fences an earlier writer and a wrong sequence number", function* (store) {
    const old = yield* Effect.scoped(store.create({ header: header("a"), events: [event(0)] }))
    const append = (epoch: number, expectedSeq: number) =>
      reasonOf(store.append("a", { epoch, expectedSeq }, [event(expectedSeq)]))
    expect(yield* append(old.epoch, 1)).toBe("fenced")
    const { epoch } = yield* store.claim("a")
    expect(yield* append(old.epoch, 1)).toBe("fenced")
    expect(yield* append(epoch, 0)).toBe("fenced")
    expect(yield* append(epoch, 2)).toBe("fenced")
    expect(yield* append(epoch, 1)).toBe("succeeded")
    expect((yield* store.read("a")).events).toEqual([event(0), event(1)])
  })

  test("deletes a log only when nobody writes it", function* (store) {
    const create = store.create({ header: header("a"), events: [event(0)] })
    expect(yield* Effect.scoped(Effect.zipRight(create, reasonOf(store.delete("a"))))).toBe("locked")
    yield* store.delete("a")
    expect(yield* reasonOf(store.read("a"))).toBe("not-found")
    expect(yield* store.list()).toEqual([])
    expect(yield* reasonOf(create)).toBe("succeeded")
  })

  test("finds nothing under an unknown or malformed id", function* (store) {
    for (const id of ["missing", "../x", "", "a/b", "a\0", "x".repeat(5000)]) {
      for (const attempt of [store.read(id), store.claim(id), store.delete(id)]) {
        expect(yield* reasonOf(attempt)).toBe("not-found")
      }
    }
  })

  test("lists the last written first, with the last title, by workspace and by page", function* (store) {
    const title = (seq: number, title: string) => event(seq, { type: "session/title", data: { title } })
    const { epoch } = yield* store.create({ header: header("a"), events: [title(0, "first")] })
    yield* store.create({ header: header("b", { cwd: "/other" }), events: [event(0, { time: 50 })] })
    yield* store.create({ header: header("c", { createdAt: 20 }), events: [] })
    yield* store.create({ header: header("sub", { origin: "subagent", createdAt: 30 }), events: [] })
    const decoy = event(2, { time: 99, data: { type: "session/title", title: "x".repeat(100_000) } })
    yield* store.append("a", { epoch, expectedSeq: 1 }, [title(1, "second"), decoy])

    const ids = (query: object) => Effect.map(store.list(query), (all) => all.map(({ id }) => id))
    expect(yield* store.list()).toEqual([
      { id: "a", header: header("a"), updatedAt: 99, title: "second" },
      { id: "b", header: header("b", { cwd: "/other" }), updatedAt: 50 },
      { id: "c", header: header("c", { createdAt: 20 }), updatedAt: 20 }
    ])
    expect(yield* ids({ subagents: true })).toEqual(["a", "b", "sub", "c"])
    expect(yield* ids({ workspace: "/project" })).toEqual(["a", "c"])
    expect(yield* ids({ offset: 1, limit: 1 })).toEqual(["b"])
    expect(yield* store.list({ subagents: true, limit: 9 })).toEqual(yield* store.list({ subagents: true }))
    yield* store.create({ header: header("child", { origin: "subagent", parentSession: "a" }), events: [] })
    expect(yield* ids({ subagents: true, parent: "a" })).toEqual(["child"])
  })

  test("gives a long log in pages from any event, and its outline, as it grows", function* (store) {
    const { page, outline } = store.partial
    // One event is longer than a page.
    const events = Array.from({ length: 1200 }, (_, seq) =>
      seq % 500 === 7
        ? event(seq, { type: "session/title", data: { title: `Title ${seq}` } })
        : event(seq, { data: { text: "é".repeat(seq === 600 ? 200_000 : seq % 300) } })
    )
    const { epoch } = yield* store.create({ header: header("a"), events: events.slice(0, 1000) })
    expect(yield* outline("a")).toMatchObject({ header: header("a"), title: "Title 507", nextSeq: 1000 })
    const end = yield* page("a", 1000)
    expect(end.events).toEqual([])

    yield* store.append("a", { epoch, expectedSeq: 1000 }, events.slice(1000))
    expect(yield* outline("a")).toMatchObject({ title: "Title 1007", nextSeq: 1200 })
    expect((yield* page("a", 1000, end)).events[0]).toEqual(events[1000])
    for (const from of [0, 1, 599, 600, 601, 1199, 1200, 5000]) {
      const read = []
      for (let last; last?.events.length !== 0; read.push(...last.events)) {
        last = yield* page("a", from + read.length, last)
        expect(last.events.length).toBeLessThan(1000)
      }
      expect(JSON.stringify(read) === JSON.stringify(events.slice(from)), `from ${from}`).toBe(true)
    }
  })
}
