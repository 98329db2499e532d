import * as fs from "node:fs"
import * as path from "node:path"
import { SqlClient } from "@effect/sql/SqlClient"
import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as SqlInbox from "../../../src/layers/webhooks/inbox/SqlInbox.js"
import { connect } from "../../../src/layers/shared/sql/sqliteClient.js"
import * as SqliteInbox from "../../../src/layers/webhooks/inbox/SqliteInbox.js"
import { WebhookInbox } from "../../../src/services/WebhookInbox.js"
import { tempFolder } from "../../support/files.js"
import { delivery, lease, owedTo, webhookInboxContract } from "./inboxContract.js"

const newFile = () => path.join(tempFolder(), "a home #1 100%", "webhooks.db")
const open = (file: string, layer = SqliteInbox.layer) =>
  Effect.map(Layer.build(layer(file)), Context.get(WebhookInbox))

describe("on SQLite", () => webhookInboxContract(Layer.suspend(() => SqliteInbox.layer(newFile()))))

it.scopedLive("has one server at a time, by any name for the file, and any number of visitors", () =>
  Effect.gen(function* () {
    const file = newFile()
    expect(yield* (yield* open(file, SqliteInbox.layerVisitor)).list()).toEqual([])
    expect(fs.existsSync(file)).toBe(false)

    yield* Effect.scoped(
      Effect.gen(function* () {
        const inbox = yield* open(file)
        yield* inbox.accept(delivery("a"), owedTo("r"))
        yield* inbox.claimDelivery("r", { ...lease, leaseMs: 1e9 })
        const link = path.join(tempFolder(), "link.db")
        fs.symlinkSync(file, link)
        for (const name of [file, link]) expect((yield* Effect.flip(open(name))).reason).toBe("locked")
        expect(yield* (yield* open(file, SqliteInbox.layerVisitor)).list()).toMatchObject([{ status: "running" }])
        for (const end of ["", "-wal", "-shm"]) expect(fs.statSync(file + end).mode & 0o777).toBe(0o600)
      })
    )
    expect((yield* (yield* open(file)).claimDelivery("r", lease))?.id).toBe("a")
  })
)

it.scopedLive("keeps one durable connection, says so when the disk is full, and goes on afterwards", () =>
  Effect.gen(function* () {
    const sql = yield* connect(path.join(tempFolder(), "webhooks.db"))
    const inbox = yield* Effect.provideService(SqlInbox.make, SqlClient, sql)
    yield* sql`PRAGMA max_page_count = 100`
    const big = delivery("big", { event: { name: "push", payload: { text: "x".repeat(1e6) } } })
    expect(yield* Effect.flip(inbox.accept(big, owedTo("r")))).toMatchObject({
      reason: "unavailable",
      message: expect.stringContaining("full")
    })
    yield* inbox.accept(delivery("small"), owedTo("r"))
    expect((yield* inbox.list()).map(({ id }) => id)).toEqual(["small"])
    expect(yield* sql`PRAGMA synchronous`).toEqual([{ synchronous: 2 }])
  })
)

it.scopedLive("refuses a newer format, and a file that is no database, and changes neither", () =>
  Effect.gen(function* () {
    const file = newFile()
    yield* Effect.scoped(open(file))
    const sql = yield* connect(file)
    yield* sql`INSERT INTO bridle_webhook_migrations (migration_id, name) VALUES (99, 'later')`
    expect((yield* Effect.flip(open(file))).message).toMatch(/webhooks\.db: .*Upgrade Bridle/)

    const text = "not a database ".repeat(100)
    const other = path.join(tempFolder({ "webhooks.db": text }), "webhooks.db")
    expect((yield* Effect.flip(open(other))).message).toMatch(/webhooks\.db: .*not a database/)
    expect(fs.readFileSync(other, "utf8")).toBe(text)
  })
)

it.scopedLive("fails while someone else holds the write lock, and commits again as soon as they let go", () =>
  Effect.gen(function* () {
    const file = newFile()
    const inbox = yield* open(file)
    const other = yield* connect(file)
    yield* inbox.accept(delivery("a"), owedTo("r"))
    for (const write of [inbox.accept(delivery("b"), owedTo("r")), inbox.claimDelivery("r", lease)]) {
      yield* other`BEGIN IMMEDIATE`
      expect((yield* Effect.flip(write)).message).toContain("locked")
      yield* other`ROLLBACK`
      yield* write
    }
    expect(yield* other`SELECT delivery, status FROM bridle_runs ORDER BY seq`).toEqual([
      { delivery: "a", status: "running" },
      { delivery: "b", status: "queued" }
    ])
  })
)
