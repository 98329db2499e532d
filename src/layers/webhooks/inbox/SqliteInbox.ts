import { createHash } from "node:crypto"
import * as fs from "node:fs"
import * as path from "node:path"
import * as SqlClient from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { WebhookInbox, type WebhookInboxService } from "../../../services/WebhookInbox.js"
import { WebhookError } from "../../../services/Webhooks.js"
import { ProcessLocks } from "../../shared/process/ProcessLocks.js"
import { guarded } from "./rows.js"
import { connect, inMemory } from "../../shared/sql/sqliteClient.js"
import * as SqlInbox from "./SqlInbox.js"

export { inMemory }

export const fileIn = (home: string): string => path.join(home, "webhooks.db")

/** Creates the file for its owner alone, and gives its real path. SQLite gives its side files the same mode. */
const createPrivately = (file: string): Effect.Effect<string, unknown> =>
  Effect.try(() => {
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 })
    // Closing a file that this process has open in SQLite would drop its locks.
    if (!fs.existsSync(file)) fs.writeFileSync(file, "", { flag: "a", mode: 0o600 })
    return fs.realpathSync(file)
  })

const lock = Effect.fnUntraced(function* (file: string) {
  const locks = yield* Effect.acquireRelease(
    Effect.tryPromise(() => ProcessLocks.open(path.join(path.dirname(file), "locks"))),
    (locks) => Effect.sync(() => locks.close())
  )
  const name = `${createHash("sha256").update(path.basename(file)).digest("hex").slice(0, 16)}.inbox`
  if (yield* Effect.tryPromise(() => locks.take(name))) return
  const message = `Another server is using ${file}. Stop it first, or give this one its own BRIDLE_HOME.`
  return yield* new WebhookError({ reason: "locked", message })
})

const open = (file: string, alone: boolean): Effect.Effect<WebhookInboxService, WebhookError, Scope.Scope> =>
  Effect.gen(function* () {
    const real = file === inMemory ? file : yield* createPrivately(path.resolve(file))
    if (alone && real !== inMemory) yield* lock(real)
    const inbox = yield* Effect.provideServiceEffect(SqlInbox.make, SqlClient.SqlClient, connect(real))
    if (alone) yield* inbox.releaseAll
    return inbox
  }).pipe(
    guarded,
    Effect.mapError((error) =>
      error.reason === "locked" ? error : new WebhookError({ ...error, message: `${file}: ${error.message}` })
    )
  )

/** For the one process that works on the file. What the last one left running is queued again at once. */
export const layer = (file: string): Layer.Layer<WebhookInbox, WebhookError> =>
  Layer.scoped(WebhookInbox, open(file, true))

/** For adding work, beside a server or for the next one. */
export const layerSender = (file: string): Layer.Layer<WebhookInbox, WebhookError> =>
  Layer.scoped(WebhookInbox, open(file, false))

/** For looking at deliveries and retrying them, beside a server or without one. */
export const layerVisitor = (file: string): Layer.Layer<WebhookInbox, WebhookError> =>
  Layer.scoped(
    WebhookInbox,
    Effect.suspend(() => open(fs.existsSync(file) ? file : inMemory, false))
  )
