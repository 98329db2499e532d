// Which era of the protocol to speak. Up to revision 2025-11-25 ("legacy") a connection starts with `initialize`.
// From 2026-07-28 ("modern") there is no handshake, and `server/discover` says what a server offers.
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type { McpConnection, McpError } from "../../../services/McpConnector.js"
import { type Era, openConnection } from "./connection.js"
import { isWrongRevision } from "./errors.js"
import type { Handlers } from "./send.js"
import type { Wire } from "./Wire.js"

type Opening<A> = Effect.Effect<A, McpError, Scope.Scope>

const defaultHeadStart = "3 seconds"

/** The handshake comes first, since an older server may exit, or say nothing, when it gets a request before that. */
export const handshakeFirst = (open: Opening<Wire>, handlers: Handlers): Opening<McpConnection> =>
  Effect.flatMap(open, (wire) =>
    Effect.catchIf(openConnection(wire, "legacy", handlers), isWrongRevision, () =>
      openConnection(wire, "modern", handlers)
    )
  )

/**
 * The probe comes first, since an HTTP server of both eras may be unable to ask a legacy client anything. Older
 * servers refuse a probe in every possible way, so any failure leads to the handshake, and so does silence.
 */
export const probeFirst = (open: Opening<Wire>, handlers: Handlers): Opening<McpConnection> =>
  Effect.gen(function* () {
    const scope = yield* Effect.scope
    const attempt = (era: Era): Effect.Effect<McpConnection, McpError> =>
      Effect.flatMap(Scope.fork(scope, ExecutionStrategy.sequential), (own) =>
        Effect.flatMap(open, (wire) => openConnection(wire, era, handlers)).pipe(
          Scope.extend(own),
          Effect.onError((cause) => Scope.close(own, Exit.failCause(cause)))
        )
      )
    const probeFailed = yield* Deferred.make<McpError>()
    const probe = Effect.catchAll(attempt("modern"), (error) =>
      Effect.zipRight(Deferred.succeed(probeFailed, error), Effect.never)
    )
    const handshake = Effect.timeoutOption(
      Deferred.await(probeFailed),
      handlers.probeHeadStart ?? defaultHeadStart
    ).pipe(
      Effect.zipRight(attempt("legacy")),
      // A server that refuses the handshake's revision is modern, so wait for the probe. If that fails, its error has
      // the cause.
      Effect.catchIf(isWrongRevision, () => Effect.flip(Deferred.await(probeFailed)))
    )
    return yield* Effect.raceFirst(probe, handshake)
  })
