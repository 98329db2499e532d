import * as fs from "node:fs"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as FileAttachments from "../../../layers/store/attachments/FileAttachments.js"
import { pool } from "../../../layers/cluster/postgres.js"
import * as JsonlStore from "../../../layers/store/JsonlStore.js"
import { copyDeliveries } from "../../../layers/webhooks/inbox/copy.js"
import * as SqlInbox from "../../../layers/webhooks/inbox/SqlInbox.js"
import { connect } from "../../../layers/shared/sql/sqliteClient.js"
import * as SqliteInbox from "../../../layers/webhooks/inbox/SqliteInbox.js"
import { type AttachmentError, Attachments, type AttachmentsService } from "../../../services/Attachments.js"
import type { Database } from "../../../services/Cluster.js"
import { SessionStore, type SessionStoreService, type StoreError } from "../../../services/SessionStore.js"
import type { Settings } from "../../../services/Settings.js"

export interface ImportCounts {
  readonly copied: number
  /** How many the database had already. */
  readonly present: number
  /** Why each of the others was left out. */
  readonly problems: ReadonlyArray<string>
}

/** `true` if the item was copied, `false` if the database had it already, or else the reason that it was left out. */
type Outcome = boolean | string

const tally = (outcomes: ReadonlyArray<Outcome>): ImportCounts => ({
  copied: outcomes.filter((outcome) => outcome === true).length,
  present: outcomes.filter((outcome) => outcome === false).length,
  problems: outcomes.filter((outcome) => typeof outcome === "string")
})

/**
 * Copies a log, or only its new events if it was imported before. A log that is ahead in the database is left alone.
 */
const copySession = (
  from: SessionStoreService,
  to: SessionStoreService,
  id: string
): Effect.Effect<Outcome, StoreError> =>
  Effect.gen(function* () {
    const local = yield* from.read(id)
    const there = yield* Effect.catchIf(
      to.read(id),
      ({ reason }) => reason === "not-found",
      () => Effect.succeed(undefined)
    )
    if (there === undefined) return yield* Effect.as(to.create(local), true)
    const shared = Math.min(local.events.length, there.events.length)
    const [ours, theirs] = [local, there].map(({ header, events }) => JSON.stringify([header, events.slice(0, shared)]))
    if (ours !== theirs)
      return `Session ${id} has gone on differently here and in the database. Both were left as they are.`
    if (shared === local.events.length) return false
    const { epoch } = yield* to.claim(id)
    return yield* Effect.as(to.append(id, { epoch, expectedSeq: shared }, local.events.slice(shared)), true)
  }).pipe(
    Effect.scoped,
    Effect.catchIf(
      ({ reason }) => reason !== "unavailable",
      ({ message }) => Effect.succeed(message)
    )
  )

const copyAttachment = (
  from: AttachmentsService,
  to: AttachmentsService,
  id: string
): Effect.Effect<Outcome, AttachmentError> =>
  Effect.gen(function* () {
    if (yield* Effect.isSuccess(to.read(id))) return false
    return yield* Effect.as(Effect.flatMap(from.read(id), to.save), true)
  }).pipe(
    Effect.catchIf(
      ({ code }) => code !== "ATTACHMENT_WRITE_FAILED",
      ({ message }) => Effect.succeed(`${id}: ${message}`)
    )
  )

/**
 * Copies one machine's state to the database. Each item is copied whole or not at all, and after the items that it
 * refers to. It removes nothing, and is refused while a server runs on `home`.
 */
export const importHome = (
  home: string
): Effect.Effect<
  Readonly<Record<"attachments" | "sessions" | "deliveries", ImportCounts>>,
  unknown,
  Database | SessionStore | Attachments | Settings
> =>
  Effect.gen(function* () {
    const [sql, store, images] = yield* Effect.all([pool, SessionStore, Attachments])
    const inboxFile = SqliteInbox.fileIn(home)
    const hasInbox = fs.existsSync(inboxFile)
    if (hasInbox) yield* Layer.build(SqliteInbox.layer(inboxFile))
    const local = yield* Layer.build(Layer.merge(JsonlStore.layer(home), FileAttachments.layer(home)))
    const [logs, files] = yield* Effect.provide(Effect.all([SessionStore, Attachments]), local)

    const attachments = yield* Effect.forEach(FileAttachments.idsIn(home), (id) => copyAttachment(files, images, id))
    for (const { id, owner } of FileAttachments.ownersIn(home)) yield* images.owners?.add(id, owner) ?? Effect.void
    const parentsFirst = (yield* logs.list({ subagents: true })).toSorted(
      (a, b) => (a.header?.delegationDepth ?? 0) - (b.header?.delegationDepth ?? 0)
    )
    const sessions = yield* Effect.forEach(parentsFirst, ({ id }) => copySession(logs, store, id))
    yield* Effect.provideService(SqlInbox.make, SqlClient, sql)
    const deliveries = hasInbox ? yield* copyDeliveries(yield* connect(inboxFile), sql) : []
    return { attachments: tally(attachments), sessions: tally(sessions), deliveries: tally(deliveries) }
  }).pipe(Effect.scoped)
