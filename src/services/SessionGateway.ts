import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import type { WatchedEvent } from "./Progress.js"
import type { LiveEvent } from "./SessionEvent.js"
import type { AnyOperation, Input, McpServerStatus, Operation, Output, Overview } from "./SessionOperations.js"

/** `code` is the cause in a word, for programs. `message` is for people. */
const fields = { code: Schema.String, message: Schema.String }

export class BadRequest extends Schema.TaggedError<BadRequest>()("BadRequest", fields) {}
export class NotFound extends Schema.TaggedError<NotFound>()("NotFound", fields) {}
/** It cannot be done in the state that things are in. */
export class Conflict extends Schema.TaggedError<Conflict>()("Conflict", fields) {}
/** Worth another try. */
export class Unavailable extends Schema.TaggedError<Unavailable>()("Unavailable", fields) {}

export const GatewayError = Schema.Union(BadRequest, NotFound, Conflict, Unavailable)
export type GatewayError = typeof GatewayError.Type

export interface SessionGatewayService<Known extends AnyOperation = Operation> {
  /** The folders in which a session may be created, forked or resumed, as real paths. */
  readonly workspaces: ReadonlyArray<string>
  /** Only `prompt`, `steer`, `recompose`, `commands` and `command` resume a session that is unloaded. */
  readonly call: <Name extends Known>(
    sessionId: string,
    operation: Name,
    input: Input<Name>
  ) => Effect.Effect<Output<Name>, GatewayError>
  /**
   * Every event from `from` on, each once and only after it is stored, with live deltas between them. It resumes
   * nothing, and goes on while the session is unloaded and loaded again.
   */
  readonly events: (sessionId: string, from: number) => Stream.Stream<LiveEvent, GatewayError>
  /** The same, with the reply so far and running calls' output. For a gateway without it, `events` is used. */
  readonly watch?: ((sessionId: string, from: number) => Stream.Stream<WatchedEvent, GatewayError>) | undefined
  /** Cheap: every open console asks for it each second. */
  readonly overview: Effect.Effect<Overview, GatewayError>
  /** By its id in the overview. Gives the status after the attempt. */
  readonly reconnectMcp: (serverId: string) => Effect.Effect<McpServerStatus, GatewayError>
}

export type FullSessionGatewayService = SessionGatewayService<AnyOperation>

/**
 * How the HTTP API reaches whatever lives with a session. All that passes through it has a Schema, so an
 * implementation may route by session id to another process.
 */
export class SessionGateway extends Context.Tag("bridle/host/SessionGateway")<SessionGateway, SessionGatewayService>() {
  /** The same gateway, typed for the operations that came after 0.1 too. */
  static readonly full: Effect.Effect<FullSessionGatewayService, never, SessionGateway> = Effect.map(
    SessionGateway,
    // Bridle's gateways know every operation, and a wrapper passes on those that it does not know. The tag keeps the
    // narrow type so that a gateway written for 0.1 compiles. Only routes that 0.1 lacked send it a later operation.
    (gateway) => gateway as FullSessionGatewayService
  )
}
