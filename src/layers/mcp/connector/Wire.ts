import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { McpError } from "../../../services/McpConnector.js"
import type { RequestId } from "./messages.js"
import type { Transport } from "./sdk.js"

/** A transport to one server, with what the SDK's own interface has no place for. */
export interface Channel extends Transport {
  /** The request of ours in whose reply the server sent this request of its own, if the transport can tell. */
  readonly originOf?: (serversRequest: RequestId) => RequestId | undefined
}

/** A channel before any handshake. `lost` completes with the cause when the channel ends. */
export interface Wire {
  readonly channel: Channel
  readonly lost: Deferred.Deferred<McpError>
}

/** The channel reports its own death through `onLost`. */
export const openWire = (
  makeChannel: (onLost: (error: McpError) => void) => Effect.Effect<Channel, McpError, Scope.Scope>
): Effect.Effect<Wire, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const lost = yield* Deferred.make<McpError>()
    // The loss is reported on the next tick, so that answers which came just before it still reach their callers.
    const channel = yield* makeChannel(
      (error) => void setImmediate(() => Deferred.unsafeDone(lost, Effect.succeed(error)))
    )
    yield* Effect.addFinalizer(() =>
      Deferred.succeed(lost, new McpError({ reason: "lost", message: "The connection was closed." })).pipe(
        Effect.zipRight(Effect.promise(() => channel.close()))
      )
    )
    return { channel, lost }
  })

export const untilLost = <A, E>({ lost }: Wire, work: Effect.Effect<A, E>): Effect.Effect<A, E | McpError> =>
  Effect.raceFirst(
    work,
    Effect.flatMap(Deferred.await(lost), ({ message }) => new McpError({ reason: "lost", message }))
  )
