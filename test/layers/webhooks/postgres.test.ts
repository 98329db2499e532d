import * as PgClient from "@effect/sql-pg/PgClient"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { beforeAll } from "vitest"
import * as SqlInbox from "../../../src/layers/webhooks/inbox/SqlInbox.js"
import { initdb, startPostgres } from "../../support/postgres.js"
import { webhookInboxContract } from "./inboxContract.js"

describe.skipIf(!initdb)("the inbox on PostgreSQL", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>
  beforeAll(async () => (postgres = await startPostgres()).remove)
  const newDatabase = Effect.promise(() => postgres.newDatabase())
  const client = (url: string) => PgClient.layer({ url: Redacted.make(url), connectTimeout: "1 minute" })

  webhookInboxContract(Layer.provide(SqlInbox.layer, Layer.unwrapEffect(Effect.map(newDatabase, client))))

  it.live("migrates once when nodes start together", () =>
    Effect.gen(function* () {
      const url = yield* newDatabase
      const node = () =>
        Effect.provide(
          Effect.flatMap(SqlInbox.make, ({ list }) => list()),
          client(url)
        )
      expect(yield* Effect.all([node(), node(), node(), node()], { concurrency: 4 })).toEqual([[], [], [], []])
    })
  )
})
