import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as TestClock from "effect/TestClock"
import * as TestContext from "effect/TestContext"
import type { YieldWrap } from "effect/Utils"
import type { Delivery } from "../../../src/services/WebhookDelivery.js"
import { type Settlement, WebhookInbox, type WebhookInboxService } from "../../../src/services/WebhookInbox.js"
import type { SessionPlan } from "../../../src/services/WebhookRunner.js"

export const delivery = (deliveryId: string, more: Partial<Delivery> = {}): Delivery => ({
  kind: "github",
  source: "github",
  deliveryId,
  event: { name: "issues", payload: { action: "opened" } },
  receivedAt: 1_800_000_000_000,
  ...more
})

export const planFor = (sessionId: string): SessionPlan => ({
  sessionId,
  workspace: "/project",
  title: "A title",
  prompt: "né 漢字 🐎 \0 '; --",
  permission: "read-only",
  network: "off",
  origin: { provider: "github", source: "github", deliveryId: "d", ruleId: "r" }
})

export const owedTo = (...rules: Array<string>) => ({ rules, maxQueued: 100 })
export const lease = { leaseMs: 1_000, except: [] }

const must = <A, E>(claim: Effect.Effect<A | undefined, E>) => Effect.flatMap(claim, Effect.fromNullable)

/** Answers the rule's oldest delivery: with a plan, unless told otherwise. */
export const answer = Effect.fnUntraced(function* (inbox: WebhookInboxService, rule: string, settlement?: Settlement) {
  const claim = yield* must(inbox.claimDelivery(rule, lease))
  yield* inbox.settle(claim, settlement ?? { kind: "planned", plan: planFor(claim.sessionId) })
  return claim
})

/** What every `WebhookInbox` promises. Each build of `layer` must give an empty inbox. */
export const webhookInboxContract = (layer: Layer.Layer<WebhookInbox, unknown>) => {
  type Step = YieldWrap<Effect.Effect<unknown, unknown>>
  const test = (name: string, body: (inbox: WebhookInboxService) => Generator<Step, void, never>) =>
    it.live(name, () =>
      Effect.flatMap(WebhookInbox, (inbox) =>
        Effect.provide(
          Effect.gen(() => body(inbox)),
          TestContext.TestContext
        )
      ).pipe(Effect.provide(layer))
    )
  const failed = { kind: "failed", reason: "Broken \0 \x1b[2J" } as const

  test("gives a rule the delivery exactly as it was stored", function* (inbox) {
    const payload = JSON.parse(
      '{"z":"\\u0000 \\ud800 🐎 \'; --","a":[null,1.5],"__proto__":{"x":1},"action":"\\u0000"}'
    )
    const sent = delivery("a", { event: { name: "issues", payload }, bodyDigest: "f", fromBot: true })
    Object.assign(sent.event, { sender: "example" })
    expect(yield* inbox.accept(sent, owedTo("r"))).toEqual({ id: "a", outcome: "queued" })
    expect(yield* inbox.claimDelivery("other", lease)).toBeUndefined()
    const claim = yield* inbox.claimDelivery("r", lease)
    expect(claim?.delivery).toEqual(sent)
    expect(JSON.stringify((yield* inbox.get("a")).payload)).toBe(JSON.stringify(payload))
  })

  test("judges duplicates within a source, by id and by digest", function* (inbox) {
    const send = (id: string, more: Partial<Delivery>) => inbox.accept(delivery(id, more), owedTo("r"))
    yield* send("a", { bodyDigest: "1" })
    expect(yield* send("a", { bodyDigest: "2" })).toEqual({ id: "a", outcome: "duplicate" })
    expect(yield* send("b", { bodyDigest: "1" })).toEqual({ id: "a", outcome: "duplicate" })
    for (const id of ["c", "d"]) expect((yield* send(id, {})).outcome).toBe("queued")
    const other = yield* send("a", { source: "other", bodyDigest: "1" })
    expect(other).toEqual({ id: expect.stringMatching(/^a~/), outcome: "queued" })
    expect(yield* send("a", { source: "other" })).toEqual({ id: other.id, outcome: "duplicate" })
    expect((yield* inbox.list()).map(({ id, duplicates }) => `${id} ${duplicates}`)).toEqual([
      `${other.id} 1`,
      "d 0",
      "c 0",
      "a 2"
    ])
  })

  test("takes a delivery once, and gives each run to one worker, when many come at once", function* (inbox) {
    const many = <A, E>(attempt: Effect.Effect<A, E>) =>
      Effect.all(Array<typeof attempt>(8).fill(attempt), { concurrency: 8 })
    const receipts = yield* many(inbox.accept(delivery("a", { bodyDigest: "1" }), owedTo("r")))
    expect(receipts.map(({ outcome }) => outcome).sort()).toEqual([...Array(7).fill("duplicate"), "queued"])
    for (const id of ["b", "c"]) yield* inbox.accept(delivery(id), owedTo("r"))
    const claims = yield* many(inbox.claimDelivery("r", lease))
    expect(claims.flatMap((claim) => claim?.id ?? []).sort()).toEqual(["a", "b", "c"])
  })

  test("refuses new work when full, and still takes duplicates and what it ignores", function* (inbox) {
    const send = (id: string, ...rules: Array<string>) => inbox.accept(delivery(id), { rules, maxQueued: 2 })
    yield* send("a", "r", "s")
    yield* send("b", "r")
    expect((yield* Effect.flip(send("c", "r"))).reason).toBe("full")
    expect((yield* Effect.flip(inbox.get("c"))).reason).toBe("not-found")
    expect((yield* send("a", "r")).outcome).toBe("duplicate")
    expect((yield* send("ping")).outcome).toBe("ignored")
    for (const rule of ["r", "s"]) yield* answer(inbox, rule, { kind: "ignored" })
    expect((yield* send("c", "r")).outcome).toBe("queued")
  })

  test("hands out sessions oldest first, and holds a postponed one back until it is due", function* (inbox) {
    yield* inbox.accept(delivery("old"), owedTo("slow"))
    yield* inbox.accept(delivery("new"), owedTo("quick"))
    expect(yield* inbox.claimSession(lease)).toBeUndefined()
    yield* answer(inbox, "quick")
    const { sessionId } = yield* answer(inbox, "slow")
    const first = yield* must(inbox.claimSession(lease))
    expect(first).toMatchObject({ id: "old", retries: 0, plan: planFor(sessionId) })
    yield* inbox.settle(first, { kind: "postponed", reason: "Busy.", delayMs: 499.5 })
    expect(yield* inbox.get("old")).toMatchObject({ status: "queued", reason: "slow: Busy." })
    expect((yield* inbox.claimSession(lease))?.id).toBe("new")
    expect(yield* inbox.claimSession(lease)).toBeUndefined()
    yield* TestClock.adjust(500)
    expect(yield* inbox.claimSession(lease)).toMatchObject({ id: "old", retries: 1, sessionId })
  })

  test("gives a run to another worker when its lease ends, and fences the first", function* (inbox) {
    yield* inbox.accept(delivery("a"), owedTo("r"))
    yield* answer(inbox, "r")
    const first = yield* must(inbox.claimSession(lease))
    yield* TestClock.adjust(900)
    expect(yield* inbox.renew(first, 1_000)).toBe(true)
    yield* TestClock.adjust(900)
    expect(yield* inbox.claimSession(lease)).toBeUndefined()
    yield* TestClock.adjust(100)
    expect(yield* inbox.claimSession({ ...lease, except: [first.run] })).toBeUndefined()
    const second = yield* must(inbox.claimSession(lease))
    expect(second.sessionId).toBe(first.sessionId)
    const late = [inbox.renew(first, 1_000), inbox.markOpened(first), inbox.settle(first, failed)]
    expect(yield* Effect.all(late)).toEqual([false, false, false])

    yield* inbox.releaseAll
    expect(yield* inbox.settle(second, failed)).toBe(false)
    expect(yield* inbox.settle(yield* must(inbox.claimSession(lease)), { kind: "completed" })).toBe(true)
    expect((yield* inbox.get("a")).status).toBe("completed")
  })

  test("retries only what failed: in its session if it has one, else from its rule", function* (inbox) {
    const sent = inbox.accept(delivery("a"), owedTo("good", "opened", "unopened"))
    yield* sent
    const sessions: Array<string> = []
    for (const rule of ["good", "opened", "unopened"]) {
      yield* answer(inbox, rule)
      const claim = yield* must(inbox.claimSession(lease))
      if (rule !== "unopened" && (yield* inbox.markOpened(claim))) sessions.push(claim.sessionId)
      yield* inbox.settle(claim, rule === "good" ? { kind: "completed" } : failed)
    }
    const reason = "opened: Broken \\x00 \\x1b[2J\nunopened: Broken \\x00 \\x1b[2J"
    expect(yield* inbox.get("a")).toMatchObject({ status: "failed", sessions, reason })

    expect(yield* inbox.retry("a")).toMatchObject({ status: "queued", sessions })
    expect((yield* Effect.flip(inbox.retry("a"))).reason).toBe("not-failed")
    const again = yield* must(inbox.claimSession(lease))
    expect(again.sessionId).toBe(sessions[1])
    expect(yield* inbox.claimSession(lease)).toBeUndefined()
    yield* answer(inbox, "unopened", { kind: "ignored" })
    yield* inbox.settle(again, failed)
    expect((yield* sent).outcome).toBe("retried")
    expect((yield* inbox.claimSession(lease))?.sessionId).toBe(sessions[1])
    for (const id of ["missing", "a\0"]) expect((yield* Effect.flip(inbox.retry(id))).reason).toBe("not-found")
  })

  test("lists the newest first, by status and by page", function* (inbox) {
    for (const [id, kind] of [
      ["3", "completed"],
      ["2", "ignored"]
    ] as const) {
      yield* inbox.accept(delivery(id), owedTo("r"))
      yield* answer(inbox, "r", { kind })
    }
    yield* inbox.accept(delivery("4"), { ...owedTo(), reason: "A ping." })
    yield* inbox.accept(delivery("1"), owedTo("r", "s"))
    yield* answer(inbox, "r", failed)
    const list = (query: object) =>
      Effect.map(inbox.list(query), (all) => all.map(({ id, status }) => `${id} ${status}`))
    expect(yield* list({})).toEqual(["1 queued", "4 ignored", "2 ignored", "3 completed"])
    expect(yield* list({ status: "ignored", offset: 1 })).toEqual(["2 ignored"])
    expect(yield* list({ status: "failed" })).toEqual([])
    expect(yield* list({ limit: 2 })).toEqual(["1 queued", "4 ignored"])
    expect(yield* inbox.get("4")).toMatchObject({ reason: "A ping.", event: "issues.opened", sessions: [], runs: [] })
  })

  test("prunes only what is finished and untouched", function* (inbox) {
    for (const id of ["done", "late", "waiting"]) yield* inbox.accept(delivery(id), owedTo("r"))
    for (let n = 0; n < 205; n++) yield* inbox.accept(delivery(`ping${n}`), owedTo())
    yield* answer(inbox, "r", { kind: "completed" })
    yield* TestClock.adjust(100)
    yield* answer(inbox, "r", failed)
    yield* inbox.accept(delivery("ping0"), owedTo())
    yield* inbox.prune(100)
    expect((yield* inbox.list()).map(({ id }) => id)).toEqual(["ping0", "waiting", "late"])
    expect((yield* inbox.accept(delivery("done"), owedTo("r"))).outcome).toBe("queued")
  })

  test("fails what waits too long for a rule that is gone, but no planned session", function* (inbox) {
    yield* inbox.accept(delivery("a"), owedTo("kept", "gone", "planned"))
    yield* answer(inbox, "planned")
    yield* TestClock.adjust(100)
    yield* inbox.accept(delivery("b"), owedTo("gone"))
    yield* inbox.failOrphans(["kept"], 100)
    const runs = (yield* inbox.list()).flatMap(({ runs }) => runs.map(({ rule, status }) => `${rule} ${status}`))
    expect(runs).toEqual(["gone queued", "kept queued", "gone failed", "planned queued"])
    yield* inbox.failOrphans([], 101)
    expect((yield* inbox.get("b")).status).toBe("failed")
  })
}
