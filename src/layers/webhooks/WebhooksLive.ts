import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Schedules } from "../../services/Schedules.js"
import type { Sessions } from "../../services/Sessions.js"
import { Settings } from "../../services/Settings.js"
import { WebhookError, type Webhooks } from "../../services/Webhooks.js"
import * as SqliteInbox from "./inbox/SqliteInbox.js"
import type { Options } from "./options.js"
import * as SessionRunner from "./SessionRunner.js"
import * as WebhooksCore from "./WebhooksCore.js"

export interface EmbeddedOptions extends Options {
  /** The SQLite file. By default `webhooks.db` in the host's `home`. With `:memory:`, a restart loses the queue. */
  readonly file?: string | undefined
}

/** The inbox in an SQLite file, which no second process may serve, and the sessions on this host. */
export const layer = (
  options: EmbeddedOptions = {}
): Layer.Layer<Webhooks | Schedules, WebhookError, Sessions | Settings> => {
  const inbox = Effect.flatMap(Settings, ({ home }) => {
    const file = options.file ?? (home && SqliteInbox.fileIn(home))
    const message = "Webhooks need a place to store deliveries. Give the host a `home`, or give a `file`."
    return file ? Effect.succeed(SqliteInbox.layer(file)) : new WebhookError({ reason: "invalid", message })
  })
  return Layer.provide(WebhooksCore.layer(options), [Layer.unwrapEffect(inbox), SessionRunner.layerWith(options)])
}
