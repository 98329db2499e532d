import * as Entity from "@effect/cluster/Entity"
import * as Rpc from "@effect/rpc/Rpc"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { ActingUserInfo } from "../../services/ActingUser.js"
import { GatewayError } from "../../services/SessionGateway.js"
import {
  type Input,
  McpServerStatus,
  type AnyOperation,
  operations,
  type Output,
  WatchedEventSchema
} from "../../services/SessionOperations.js"
import { Attempt, Parked, RunFailure, SessionPlan } from "../../services/WebhookRunner.js"

/** The same table, typed so that the compiler can follow an operation's name to its Schemas. */
export const schemas: {
  readonly [Name in AnyOperation]: {
    readonly input: Schema.Schema<Input<Name>>
    readonly output: Schema.Schema<Output<Name>>
  }
} = operations

const OperationName = Schema.keyof(Schema.Struct(Record.map(operations, () => Schema.Void)))

/**
 * A root session with its subagents, by the root's id. No message here is stored: the log and the webhook inbox are
 * what lasts. The cluster sends a request again if its node is lost, so each must be safe to get twice.
 */
export const SessionEntity = Entity.make("Session", [
  Rpc.make("Call", {
    payload: {
      callId: Schema.String,
      sessionId: Schema.String,
      operation: OperationName,
      input: Schema.Unknown,
      user: Schema.optional(ActingUserInfo)
    },
    success: Schema.Unknown,
    error: GatewayError
  }),
  Rpc.make("Events", {
    payload: { sessionId: Schema.String, from: Schema.Number, progress: Schema.optional(Schema.Boolean) },
    success: WatchedEventSchema,
    error: GatewayError,
    stream: true
  }),
  /** Starts the plan's run unless it is going, and waits until it is at that stage. */
  Rpc.make("Run", {
    payload: { plan: SessionPlan, attempt: Schema.optional(Attempt), until: Schema.Literal("opened", "finished") },
    success: Schema.UndefinedOr(Parked),
    error: RunFailure
  })
])

/** Reaches a node as a whole, by any id that is placed on it. */
export const NodeEntity = Entity.make("Node", [
  Rpc.make("ReconnectMcp", { payload: { serverId: Schema.String }, success: McpServerStatus, error: GatewayError })
])
