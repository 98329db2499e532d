import * as Schema from "effect/Schema"
import { JsonObject } from "../../../services/Message.js"

/**
 * What passes between the host and the guest, which is the code inside QuickJS. A plugin can tamper with the guest,
 * so the host decodes all that it says and makes every check that matters again.
 */

/** What one run may hold or send, besides the limits in `Limits`. */
export const quotas = {
  messageLength: 4 * 1024 * 1024,
  registrations: 256,
  timers: 256,
  serviceCalls: 64,
  logLines: 100,
  lineLength: 1000,
  reportedFailures: 10,
  signalNames: 32,
  signalLength: 16 * 1024
} as const
export type Quotas = typeof quotas

export const Failure = Schema.Struct({
  message: Schema.String,
  stack: Schema.optional(Schema.String),
  code: Schema.optional(Schema.String)
})
export type Failure = typeof Failure.Type

/** A step in the plugin's life, or the id of a callback that it registered. */
export type GuestTarget = "load" | "apply" | "unapply" | number

export type GuestDelivery =
  | {
      readonly type: "invoke"
      readonly id: number
      readonly target: GuestTarget
      readonly args: ReadonlyArray<unknown>
    }
  | { readonly type: "fire"; readonly id: number }
  | ({ readonly type: "resume"; readonly id: number } & Reply)

export interface Reply {
  readonly value?: unknown
  readonly error?: Failure | undefined
}

/** What `apply` is told about each service that the plugin injects. */
export interface ServiceShape {
  readonly name: string
  readonly methods: ReadonlyArray<string>
  readonly values: JsonObject
}

const Name = Schema.NonEmptyString.pipe(Schema.maxLength(64))

const ToolFields = Schema.Struct({
  name: Name,
  description: Schema.NonEmptyString,
  parameters: Schema.optional(JsonObject),
  output: Schema.optional(JsonObject)
})

const SectionFields = Schema.Struct({
  name: Name,
  text: Schema.String,
  order: Schema.optional(Schema.Number.annotations({ description: "Lower comes first. The default is 100." }))
})

const CommandFields = Schema.Struct({
  name: Name,
  description: Schema.String,
  hint: Schema.optional(Schema.String)
})

const Delay = Schema.Number.pipe(Schema.between(0, 2 ** 31 - 1))

const request = <Op extends string, Fields extends Schema.Struct.Fields>(
  op: Op,
  fields: Fields
): Schema.Struct<{ op: Schema.Literal<[Op]>; id: typeof Schema.Number } & Fields> =>
  Schema.Struct({ op: Schema.Literal(op), id: Schema.Number, ...fields })

/** The guest waits for the reply to each. `id` names what it asks for, in later deliveries and in `dispose`. */
export const Request = Schema.Union(
  request("tool", ToolFields.fields),
  request("section", SectionFields.fields),
  request("command", CommandFields.fields),
  request("listener", { event: Name }),
  request("service", { name: Name, methods: Schema.Array(Name), values: JsonObject }),
  request("handler", { name: Name }),
  request("timer", { ms: Delay, repeat: Schema.Boolean }),
  request("call", { service: Name, method: Name, args: Schema.Array(Schema.Unknown) }),
  request("emit", { name: Name, value: Schema.optional(Schema.Unknown) }),
  request("schemas", {}),
  request("dispose", {})
)
export type Request = typeof Request.Type
export type RequestOf<Op extends Request["op"]> = Extract<Request, { readonly op: Op }>

/** What the guest has to say once it has nothing left to compute. */
export const Outbox = Schema.Struct({
  results: Schema.Array(
    Schema.Struct({ id: Schema.Number, value: Schema.optional(Schema.Unknown), error: Schema.optional(Failure) })
  ),
  logs: Schema.Array(Schema.String),
  /** Failures that no caller is waiting for. */
  failures: Schema.Array(Failure)
})
export type Outbox = typeof Outbox.Type

export type Overrun = "compute" | "memory"

/** From the worker's own code, which a plugin cannot reach. Each delivery ends in `idle` or `broken`. */
export type WorkerMessage =
  | { readonly type: "ready" }
  | { readonly type: "request"; readonly json: string }
  | { readonly type: "idle"; readonly outbox: string; readonly overrun: Overrun | undefined }
  | { readonly type: "broken"; readonly overrun: Overrun | undefined; readonly message: string }

/** All that the guest is given. Each takes and gives text. */
export interface Natives {
  readonly request: (json: string) => string
  /** Takes `[text, from, to]` as JSON, and converts the text between those two of Node's encodings. */
  readonly transcode: (json: string) => string
  /** The plugin's source, as an async function. */
  readonly compile: () => () => Promise<unknown>
}

export interface Guest {
  readonly receive: (json: string) => void
  readonly collect: () => string
}
