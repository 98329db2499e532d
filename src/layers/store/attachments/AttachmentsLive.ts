import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as FileAttachments from "./FileAttachments.js"
import * as MemoryAttachments from "./MemoryAttachments.js"
import type { Attachments } from "../../../services/Attachments.js"
import { Settings } from "../../../services/Settings.js"

/** Files under the host's `home`, or memory if it has none. */
export const layer: Layer.Layer<Attachments, never, Settings> = Layer.unwrapEffect(
  Effect.map(Settings, ({ home }) => (home === undefined ? MemoryAttachments.layer : FileAttachments.layer(home)))
)
