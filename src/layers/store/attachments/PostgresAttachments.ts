import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { AttachmentError, type AttachmentsService } from "../../../services/Attachments.js"
import { outsideTransaction } from "../../shared/effect/outsideTransaction.js"
import { describeSqlError, migrate, rowsOf } from "../../shared/sql/sql.js"
import { admit, digestOf, notFound, verify } from "./admit.js"

const migrations = {
  "1_attachments": Effect.flatMap(SqlClient, (sql) =>
    Effect.asVoid(sql`CREATE TABLE bridle_attachments (id TEXT PRIMARY KEY, bytes BYTEA NOT NULL)`)
  ),
  "2_owners": Effect.flatMap(SqlClient, (sql) =>
    Effect.asVoid(sql`CREATE TABLE bridle_attachment_owners (id TEXT, owner TEXT, PRIMARY KEY (id, owner))`)
  )
}

const Row = Schema.Struct({ bytes: Schema.Uint8ArrayFromSelf })

const failing = (code: AttachmentError["code"], what: string) => (cause: unknown) =>
  new AttachmentError({ code, message: `The image cannot be ${what} the database: ${describeSqlError(cause)}`, cause })

export const make = (maxBytes: number): Effect.Effect<AttachmentsService, unknown, SqlClient> =>
  Effect.map(Effect.zipRight(migrate("bridle_attachment_migrations", migrations), SqlClient), (sql) => ({
    owners: {
      add: (id, owner) =>
        Effect.mapError(
          outsideTransaction(sql`INSERT INTO bridle_attachment_owners VALUES (${id}, ${owner}) ON CONFLICT DO NOTHING`),
          failing("ATTACHMENT_WRITE_FAILED", "saved in")
        ),
      has: (id, owner) =>
        Effect.mapBoth(
          outsideTransaction(sql`SELECT 1 FROM bridle_attachment_owners WHERE id = ${id} AND owner = ${owner}`),
          {
            onFailure: failing("ATTACHMENT_READ_FAILED", "read from"),
            onSuccess: (rows) => rows.length > 0
          }
        )
    },
    // Saving an image again mends a damaged copy.
    save: (image) =>
      Effect.tap(admit(image, maxBytes), ({ attachmentId }) =>
        Effect.mapError(
          outsideTransaction(sql`
            INSERT INTO bridle_attachments (id, bytes) VALUES (${attachmentId}, ${image.bytes})
            ON CONFLICT (id) DO UPDATE SET bytes = EXCLUDED.bytes WHERE bridle_attachments.bytes <> EXCLUDED.bytes`),
          failing("ATTACHMENT_WRITE_FAILED", "saved in")
        )
      ),
    remove: (id) =>
      Effect.mapError(
        outsideTransaction(sql`
          WITH owners AS (DELETE FROM bridle_attachment_owners WHERE id = ${id})
          DELETE FROM bridle_attachments WHERE id = ${id}`),
        failing("ATTACHMENT_WRITE_FAILED", "removed from")
      ),
    read: (id) =>
      Effect.gen(function* () {
        yield* digestOf(id)
        const query = rowsOf(Row, sql`SELECT bytes FROM bridle_attachments WHERE id = ${id}`)
        const [row] = yield* Effect.mapError(outsideTransaction(query), failing("ATTACHMENT_READ_FAILED", "read from"))
        return yield* row === undefined ? notFound(id) : verify(id, row.bytes, "The database")
      })
  }))
