import * as fs from "node:fs"
import * as path from "node:path"
import { SqlClient } from "@effect/sql/SqlClient"
import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import { beforeAll } from "vitest"
import { DatabaseLive } from "../../../src/cluster.js"
import * as FileAttachments from "../../../src/layers/store/attachments/FileAttachments.js"
import { connect, pool } from "../../../src/layers/cluster/postgres.js"
import { Placement } from "../../../src/layers/shared/sql/sql.js"
import * as JsonlStore from "../../../src/layers/store/JsonlStore.js"
import * as PostgresStore from "../../../src/layers/store/PostgresStore.js"
import * as SqlInbox from "../../../src/layers/webhooks/inbox/SqlInbox.js"
import * as SqliteInbox from "../../../src/layers/webhooks/inbox/SqliteInbox.js"
import { importHome } from "../../../src/programs/host/cluster/importHome.js"
import * as HostSettings from "../../../src/programs/host/settings.js"
import { Attachments } from "../../../src/services/Attachments.js"
import { SessionStore } from "../../../src/services/SessionStore.js"
import { WebhookInbox } from "../../../src/services/WebhookInbox.js"
import { put, tempFolder } from "../../support/files.js"
import { initdb, startPostgres } from "../../support/postgres.js"
import { attachmentsContract, png } from "../store/attachments/contract.js"
import { event, header, reasonOf, sessionStoreContract } from "../store/contract.js"
import { answer, delivery, lease, owedTo, webhookInboxContract } from "../webhooks/inboxContract.js"

it.scopedLive.each([
  "mysql://me:hunter2@db/x",
  "postgres://me:12/hunter2@db/x",
  "postgres://me:hunter2@db:port/x",
  "hunter2"
])("refuses the URL %s without repeating it", (url) =>
  Effect.map(Effect.flip(connect(Redacted.make(url))), (error) => {
    expect(error.message).toMatch(/^--database: Expected postgres:/)
    expect(JSON.stringify(error)).not.toContain("hunter2")
  })
)

describe.skipIf(!initdb)("on PostgreSQL", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>
  beforeAll(async () => (postgres = await startPostgres()).remove)
  const newUrl = Effect.promise(async () => Redacted.make(await postgres.newDatabase()))
  const newClient = Layer.scoped(SqlClient, Effect.flatMap(newUrl, connect))
  const settings = HostSettings.layer({})
  const open = (url: Redacted.Redacted) => Layer.build(Layer.provideMerge(DatabaseLive.layer(url), settings))
  const storeAt = (url: Redacted.Redacted) => Effect.map(open(url), Context.get(SessionStore))

  describe("sessions", () =>
    sessionStoreContract(Layer.provide(Layer.effect(SessionStore, PostgresStore.make), newClient)))
  describe("attachments", () => attachmentsContract(Layer.unwrapEffect(Effect.map(newUrl, DatabaseLive.layer))))
  describe("the inbox", () => webhookInboxContract(Layer.provide(SqlInbox.layer, newClient)))

  it.scopedLive("leaves a live process its session, and takes a dead one's", () =>
    Effect.gen(function* () {
      const url = yield* newUrl
      const [life, forever] = [yield* Scope.make(), yield* Scope.make()]
      // They start together, so this also migrates twice at once.
      const [first, second] = yield* Effect.all([Scope.extend(storeAt(url), life), storeAt(url)], { concurrency: 2 })
      yield* Scope.extend(first.create({ header: header("a"), events: [event(0)] }), forever)
      expect([yield* reasonOf(second.claim("a")), yield* reasonOf(second.delete("a"))]).toEqual(["locked", "locked"])
      yield* Scope.close(life, Exit.void)
      expect((yield* Effect.retry(second.claim("a"), { times: 1_000 })).events).toEqual([event(0)])
    })
  )

  it.scopedLive("gives a session to the node that it is placed on, and fences the last one with its subagents", () =>
    Effect.gen(function* () {
      const url = yield* newUrl
      const [old, next, sql] = [yield* storeAt(url), yield* storeAt(url), yield* connect(url)]
      const subagent = (id: string, parentSession: string) =>
        old.create({ header: header(id, { origin: "subagent", parentSession }), events: [] })
      const claims = [
        yield* old.create({ header: header("a"), events: [] }),
        yield* subagent("b", "a"),
        yield* subagent("c", "b")
      ]
      const placed = (here: boolean) => Effect.provideService(Placement, sql`${here}::boolean`)

      expect(yield* reasonOf(placed(false)(next.claim("a")))).toBe("locked")
      expect(yield* reasonOf(placed(false)(next.create({ header: header("new"), events: [] })))).toBe("fenced")
      const { epoch } = yield* placed(true)(next.claim("a"))
      for (const claim of claims) {
        const at = { epoch: claim.epoch, expectedSeq: 0 }
        expect(yield* reasonOf(old.append(claim.header.id, at, [event(0)]))).toBe("fenced")
        expect(yield* reasonOf(subagent("d", claim.header.id))).toBe("fenced")
      }
      yield* next.append("a", { epoch, expectedSeq: 0 }, [event(0)])
    })
  )

  it.scopedLive("keeps the claim on a subagent whose parent is loaded after it", () =>
    Effect.gen(function* () {
      const store = yield* storeAt(yield* newUrl)
      for (const made of [header("a"), header("b", { origin: "subagent", parentSession: "a" })]) {
        yield* Effect.scoped(store.create({ header: made, events: [] }))
      }
      const { epoch } = yield* store.claim("b")
      yield* store.claim("a")
      yield* store.append("b", { epoch, expectedSeq: 0 }, [event(0)])
      expect((yield* store.read("b")).events).toEqual([event(0)])
    })
  )

  it.scopedLive("stores a batch once, though the database was away when it came", () =>
    Effect.gen(function* () {
      const url = yield* newUrl
      const store = yield* storeAt(url)
      const { epoch } = yield* store.create({ header: header("a"), events: [] })
      yield* Effect.promise(postgres.stop)
      const appending = yield* Effect.fork(store.append("a", { epoch, expectedSeq: 0 }, [event(0)]))
      expect(yield* reasonOf(store.read("a"))).toBe("unavailable")
      const refused = yield* Effect.flip(connect(Redacted.make(Redacted.value(url).replace("@", ":hunter2@"))))
      expect(refused.message).toMatch(/^The database at 127.0.0.1:\d+ cannot be used: connect ECONNREFUSED [\d.:]+$/)
      yield* Effect.promise(postgres.start)
      yield* Fiber.join(appending)
      expect((yield* store.read("a")).events).toEqual([event(0)])
    })
  )

  it.scopedLive("imports one machine's state whole, and again without doubling any", () =>
    Effect.gen(function* () {
      const home = tempFolder()
      const database = yield* open(yield* newUrl)
      const there = Context.get(database, SessionStore)
      const inbox = yield* Effect.provideService(SqlInbox.make, SqlClient, yield* Effect.provide(pool, database))
      const imported = Effect.provide(importHome(home), database)
      const machine = Layer.mergeAll(
        JsonlStore.layer(home),
        FileAttachments.layer(home),
        SqliteInbox.layer(SqliteInbox.fileIn(home))
      )
      yield* inbox.accept(delivery("d1", { source: "another machine's" }), owedTo())

      const { image, records } = yield* Effect.gen(function* () {
        const [store, images, local] = yield* Effect.all([SessionStore, Attachments, WebhookInbox])
        for (const id of ["grows", "parts"]) yield* store.create({ header: header(id), events: [event(0)] })
        yield* store.create({ header: header("sub", { origin: "subagent", parentSession: "grows" }), events: [] })
        for (const id of ["d1", "d2"]) yield* local.accept(delivery(id, { bodyDigest: id }), owedTo("r"))
        yield* answer(local, "r", { kind: "failed", reason: "Broken." })
        yield* answer(local, "r")
        expect(yield* Effect.flip(imported)).toMatchObject({ reason: "locked" })
        return { image: yield* images.save({ bytes: png() }), records: yield* local.list() }
      }).pipe(Effect.scoped, Effect.provide(Layer.provide(machine, settings)))

      const tally = (copied: number, present: number, problems: Array<unknown> = []) => ({ copied, present, problems })
      expect(yield* imported).toEqual({ attachments: tally(1, 0), sessions: tally(3, 0), deliveries: tally(2, 0) })
      expect((yield* Context.get(database, Attachments).read(image.attachmentId)).bytes).toEqual(png())
      expect(yield* inbox.list({ limit: 2 })).toEqual([
        records[0],
        { ...records[1], id: expect.stringMatching(/^d1~/) }
      ])
      expect((yield* inbox.claimSession(lease))?.id).toBe("d2")
      expect((yield* inbox.accept(delivery("d3", { bodyDigest: "d2" }), owedTo("r"))).outcome).toBe("duplicate")

      for (const id of ["grows", "parts"])
        fs.appendFileSync(path.join(home, `sessions/${id}.jsonl`), `${JSON.stringify(event(1))}\n`)
      put(home, { "sessions/damaged.jsonl": "no header\n" })
      yield* Effect.scoped(
        Effect.flatMap(there.claim("parts"), ({ epoch }) =>
          there.append("parts", { epoch, expectedSeq: 1 }, [event(1, { data: "other" })])
        )
      )
      const problems = [
        expect.stringContaining("damaged.jsonl:1"),
        expect.stringContaining("parts has gone on differently")
      ]
      expect(yield* imported).toEqual({
        attachments: tally(0, 1),
        sessions: tally(1, 1, problems),
        deliveries: tally(0, 2)
      })
      expect(yield* there.read("grows")).toEqual({ header: header("grows"), events: [event(0), event(1)] })
    })
  )
})
