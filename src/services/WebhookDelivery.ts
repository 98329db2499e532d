import * as Brand from "effect/Brand"
import * as Schema from "effect/Schema"
import { JsonObject } from "./Message.js"

/** A valid signature says who sent the payload. It says nothing of who wrote the text in it. */
export interface WebhookEvent {
  readonly name: string
  readonly payload: JsonObject
}

/** `name` is the `X-GitHub-Event` header. The other fields are read from the payload. */
export interface GitHubEvent extends WebhookEvent {
  readonly action?: string | undefined
  /** `owner/name`. */
  readonly repository?: string | undefined
  /** A login. */
  readonly sender?: string | undefined
}

/** `name` is the payload's `type`, or empty if it has none. */
export interface StandardEvent extends WebhookEvent {
  /** When the sender signed it, in epoch milliseconds. */
  readonly signedAt: number
}

/** The event of each kind of source. Add a kind of your own by declaration merging. */
export interface WebhookEvents {
  readonly github: GitHubEvent
  readonly standard: StandardEvent
}

export type EventOf<Kind extends string> = Kind extends keyof WebhookEvents ? WebhookEvents[Kind] : WebhookEvent

export interface Delivery<Kind extends string = string> {
  readonly kind: Kind
  /** The name of the endpoint that took it. Duplicates are judged within one source. */
  readonly source: string
  /** The sender's own id, which stays the same when it is sent again. */
  readonly deliveryId: string
  readonly event: EventOf<Kind>
  /** In epoch milliseconds. */
  readonly receivedAt: number
  /** For a sender that does not sign the id: a second delivery with this digest is a duplicate, whatever its id. */
  readonly bodyDigest?: string | undefined
  /** Only rules that ask for bots get it. */
  readonly fromBot?: boolean | undefined
  /** It only tests the endpoint, and no rule gets it. */
  readonly ping?: boolean | undefined
}

/** As a session's log has it. `event` keeps the fields of its kind's own. */
export const LoggedDelivery = Schema.Struct({
  kind: Schema.String,
  source: Schema.String,
  deliveryId: Schema.String,
  receivedAt: Schema.Number,
  fromBot: Schema.optional(Schema.Boolean),
  event: Schema.Struct({ name: Schema.String, payload: JsonObject }, JsonObject)
})

/** A delivery whose signature has been checked. */
export type VerifiedDelivery = Delivery & Brand.Brand<"VerifiedDelivery">

/** For a source of your own, once it has checked the signature, and for tests. It checks nothing. */
export const unsafeVerified: <Kind extends string>(delivery: Delivery<Kind>) => VerifiedDelivery =
  Brand.nominal<VerifiedDelivery>()

export const DeliveryStatus = Schema.Literal("queued", "running", "completed", "failed", "ignored")
export type DeliveryStatus = typeof DeliveryStatus.Type

/** A request that a delivery's session has open. The inbox of requests has the rest of it. */
export const AwaitedRequest = Schema.Struct({
  id: Schema.String,
  sessionId: Schema.String,
  /** In epoch milliseconds. Absent if it waits for good. */
  expiresAt: Schema.optional(Schema.Number)
})
export type AwaitedRequest = typeof AwaitedRequest.Type

const forPeople = {
  /** With `running`: nothing happens until a person answers these. */
  waiting: Schema.optional(Schema.Array(AwaitedRequest)),
  /** With `failed`: nobody answered a request in time. A retry lets the model ask again. */
  expired: Schema.optional(Schema.Boolean),
  /** With `queued`, after a transient fault: when it is tried again, in epoch milliseconds. */
  nextTryAt: Schema.optional(Schema.Number)
}

/** What one rule made of one delivery. */
export const RunRecord = Schema.Struct({
  rule: Schema.String,
  status: DeliveryStatus,
  /** Present once the session exists. */
  session: Schema.optional(Schema.String),
  /** Transient faults since it was last queued by hand or by a delivery. */
  retries: Schema.Number,
  /** Why it failed, or why it is waiting for another try. */
  reason: Schema.optional(Schema.String),
  ...forPeople,
  /** The conversation that it belongs to. */
  thread: Schema.optional(Schema.String)
})
export type RunRecord = typeof RunRecord.Type

export const DeliveryRecord = Schema.Struct({
  /** The sender's delivery id, with a suffix if another source had that id first. */
  id: Schema.String,
  /** The first of `running`, `queued`, `failed` and `completed` that any rule has, else `ignored`. */
  status: DeliveryStatus,
  sessions: Schema.Array(Schema.String),
  kind: Schema.String,
  source: Schema.String,
  deliveryId: Schema.String,
  /** The event's name, and its action if it has one: `issues.opened`. */
  event: Schema.String,
  receivedAt: Schema.Number,
  /** From the payload: `owner/name`, and the title of its issue, pull request or the like. */
  repository: Schema.optional(Schema.String),
  title: Schema.optional(Schema.String),
  /** How many times it was sent again. */
  duplicates: Schema.Number,
  /** Why it failed, waits or was ignored. */
  reason: Schema.optional(Schema.String),
  ...forPeople,
  runs: Schema.Array(RunRecord)
})
export type DeliveryRecord = typeof DeliveryRecord.Type

export interface DeliveryDetail extends DeliveryRecord {
  readonly payload: JsonObject
}

export interface DeliveryQuery {
  readonly status?: DeliveryStatus | undefined
  readonly offset?: number | undefined
  readonly limit?: number | undefined
}
