import * as Schema from "effect/Schema"
import { AttachmentRef, JsonObject } from "../../../services/Message.js"
import { PermissionPreset } from "../../../services/Permissions.js"
import { SessionHeader } from "../../../services/SessionEvent.js"
import { MessageId } from "../../../services/SessionOperations.js"
import { DeliveryRecord } from "../../../services/WebhookDelivery.js"

const optionalString = Schema.optional(Schema.String)

/** A misspelt field may have been meant as a restriction, so it is refused and not dropped. */
export const strict = <A, I>(schema: Schema.Schema<A, I>): Schema.Schema<A, I> =>
  schema.annotations({ parseOptions: { onExcessProperty: "error" } })

export const Count = Schema.NumberFromString.pipe(Schema.int(), Schema.nonNegative())

export const pageSize = 50
export const page = { offset: Schema.optional(Count), limit: Schema.optional(Count.pipe(Schema.between(1, 1_000))) }

/** Absent on the last page. */
const nextOffset = Schema.optional(Schema.Number)

/** `waiting` is for a person. `idle` is any that neither runs nor waits, loaded or not. */
export const StateFilter = Schema.Literal("running", "waiting", "idle")
export type StateFilter = typeof StateFilter.Type

export const maxImages = 20

export const SessionPage = Schema.Struct({
  sessions: Schema.Array(
    Schema.Struct({
      id: Schema.String,
      updatedAt: Schema.Number,
      title: optionalString,
      header: Schema.optional(SessionHeader),
      damaged: optionalString,
      workspace: optionalString,
      excerpt: optionalString
    })
  ),
  nextOffset
})
export type SessionPage = typeof SessionPage.Type

export const DeliveryPage = Schema.Struct({ deliveries: Schema.Array(DeliveryRecord), nextOffset })
export const DeliveryDetail = Schema.Struct({ ...DeliveryRecord.fields, payload: JsonObject })

/** `images` are what `POST /api/attachments` gave. */
export const PromptBody = Schema.Struct({
  text: Schema.String,
  images: Schema.optional(
    Schema.Array(AttachmentRef).pipe(
      Schema.maxItems(maxImages, { message: () => `A message can have at most ${maxImages} images.` })
    )
  ),
  /** A repeat of an id is stored once, so a request whose reply was lost can be sent again. */
  messageId: Schema.optional(MessageId)
})
export type PromptBody = typeof PromptBody.Type

export const PresetSummary = Schema.Struct({
  id: Schema.String,
  name: optionalString,
  description: optionalString,
  broken: optionalString
})
export type PresetSummary = typeof PresetSummary.Type

/** What a new session may choose from, and gets by default. */
export const HostInfo = Schema.Struct({
  workspaces: Schema.Array(Schema.String),
  preset: Schema.String,
  model: optionalString,
  permissionPresets: Schema.Record({ key: Schema.String, value: PermissionPreset }),
  /** Whether the caller may use deliveries, schedules and MCP servers. */
  admin: Schema.optional(Schema.Boolean)
})
export type HostInfo = typeof HostInfo.Type
