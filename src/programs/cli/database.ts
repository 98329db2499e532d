// Nothing of PostgreSQL or the cluster is loaded unless a database is named.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { Attachments } from "../../services/Attachments.js"
import type { ConfigError } from "../../services/ConfigError.js"
import type { Database, DatabaseError } from "../../services/Cluster.js"
import type { SessionStore } from "../../services/SessionStore.js"
import type { Settings } from "../../services/Settings.js"
import { variable } from "./setup.js"

export interface DatabaseFlags {
  readonly database?: string | undefined
}

export const databaseUrl = ({
  database = variable("BRIDLE_DATABASE_URL")
}: DatabaseFlags): Redacted.Redacted | undefined => (database === undefined ? undefined : Redacted.make(database))

export const databaseLayer = (
  url: Redacted.Redacted
): Layer.Layer<Database | SessionStore | Attachments, ConfigError | DatabaseError, Settings> =>
  Layer.unwrapEffect(Effect.promise(async () => (await import("../host/cluster/DatabaseLive.js")).layer(url)))
