import * as Entity from "@effect/cluster/Entity"
import { Sharding } from "@effect/cluster/Sharding"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { actingAs } from "../../services/ActingUser.js"
import { BadRequest, type GatewayError, Unavailable } from "../../services/SessionGateway.js"
import type { AnyOperation } from "../../services/SessionOperations.js"
import type { Attempt, Parked, RunFailure, SessionPlan, WebhookRunnerService } from "../../services/WebhookRunner.js"
import { describeSqlError, Placement } from "../shared/sql/sql.js"
import { schemas, SessionEntity } from "./protocol.js"
import { type Home, reside } from "./residence.js"
import type { Runner } from "./runner.js"

/** What this node does for the sessions that are placed on it. */
export interface Local extends Home {
  readonly runner: WebhookRunnerService
  /** An entity that is not kept alive, and gets no request for this long, ends and closes its session. */
  readonly idleTimeout: Duration.DurationInput
}

/** Operations that start no work in the session, and are safe to get twice. */
const repeatable: ReadonlyArray<AnyOperation> = ["describe", "plugins", "queue", "reportClient"]

/** Operations that are safe to get twice, but may start or continue a turn. */
const waking: ReadonlyArray<AnyOperation> = [
  "cancel",
  "stop",
  "attend",
  "startQueue",
  "removeQueued",
  "answerApproval",
  "answerQuestions",
  "answerRun"
]

/**
 * An event stream ends after this long, and its reader reconnects. Otherwise a dead reader's stream would keep the
 * session on this node for good.
 */
const streamLifetime = "5 minutes"

const expiring: Effect.Effect<unknown, never, Scope.Scope> = Effect.withFiberRuntime((reader) =>
  Effect.forkScoped(Effect.interruptible(Effect.delay(Fiber.interruptFork(reader), streamLifetime)))
)

export const away = (cause: unknown): Unavailable =>
  new Unavailable({ code: "unavailable", message: `The database cannot be used: ${describeSqlError(cause)}` })

/** Serves the sessions that the cluster places on this node, until the scope closes. */
export const serveSessions = (
  sql: SqlClient,
  { sharding, address }: Runner,
  local: Local,
  afterCall: Effect.Effect<void>
): Effect.Effect<void, never, Scope.Scope> => {
  /**
   * Refuses a call id that was seen before. The cluster repeats a call whose node was lost, but a prompt must go once.
   */
  const once = (callId: string): Effect.Effect<void, Unavailable> =>
    sql`INSERT INTO bridle_calls (id) VALUES (${callId}) ON CONFLICT DO NOTHING RETURNING id`.pipe(
      Effect.mapError(away),
      Effect.filterOrFail(
        (rows) => rows.length > 0,
        () =>
          new Unavailable({
            code: "outcome-unknown",
            message:
              "The session moved during this call, which may or may not have taken effect. Look before you repeat it."
          })
      ),
      Effect.asVoid
    )

  const call = <Name extends AnyOperation>(
    id: string,
    name: Name,
    input: unknown
  ): Effect.Effect<unknown, GatewayError> =>
    Schema.decodeUnknown(schemas[name].input)(input).pipe(
      Effect.mapError(({ message }) => new BadRequest({ code: "invalid-input", message })),
      Effect.flatMap((decoded) => local.gateway.call(id, name, decoded))
    )

  const handlers = Effect.gen(function* () {
    const { entityId, shardId } = yield* Entity.CurrentAddress
    const placed = Effect.provideService(
      Placement,
      sql`EXISTS (SELECT 1 FROM bridle_cluster_locks WHERE shard_id = ${shardId.toString()} AND address = ${address})`
    )
    const { arrived, keeping, scope } = yield* placed(reside(entityId, local))

    // Runs belong to the entity, not to a request: the worker that asked for one may be lost, and another will ask.
    const runs = new Map<string, { opened: Deferred.Deferred<void>; fiber: Fiber.Fiber<Parked | void, RunFailure> }>()
    const starting = yield* Effect.makeSemaphore(1)
    const start = Effect.fnUntraced(function* (key: string, plan: SessionPlan, attempt: Attempt | undefined) {
      const going = runs.get(key)
      if (going !== undefined) return going
      const opened = yield* Deferred.make<void>()
      const whole = Effect.flatMap(local.runner.open(plan, attempt), ({ finish }) =>
        Effect.zipRight(Deferred.succeed(opened, undefined), finish)
      )
      const fiber = yield* Effect.forkIn(Effect.interruptible(keeping(placed(Effect.scoped(whole)))), scope)
      const run = { opened, fiber }
      runs.set(key, run)
      return run
    })

    return SessionEntity.of({
      Call: ({ payload: { callId, sessionId, operation, input, user } }) => {
        const work = placed(actingAs(user)(call(sessionId, operation, input)))
        const safeTwice =
          waking.includes(operation) || (Predicate.hasProperty(input, "messageId") && input.messageId !== undefined)
        const guarded = repeatable.includes(operation)
          ? work
          : keeping(safeTwice ? work : Effect.zipRight(once(callId), work))
        return Effect.zipRight(arrived, operation === "describe" ? guarded : Effect.zipLeft(guarded, afterCall))
      },
      Events: ({ payload: { sessionId, from, progress } }) =>
        Stream.unwrapScoped(
          Effect.as(
            Effect.zipRight(expiring, arrived),
            ((progress && local.gateway.watch) || local.gateway.events)(sessionId, from)
          )
        ),
      Run: ({ payload: { plan, attempt, until } }) =>
        Effect.gen(function* () {
          yield* arrived
          const key = JSON.stringify([plan.origin, attempt?.round])
          const mine = yield* starting.withPermits(1)(Effect.uninterruptible(start(key, plan, attempt)))
          const ended = Fiber.await(mine.fiber)
          if (until === "opened") yield* Effect.raceFirst(Deferred.await(mine.opened), ended)
          if (until === "opened" && (yield* Deferred.isDone(mine.opened))) return undefined
          const exit = yield* ended
          if (runs.get(key) === mine) runs.delete(key)
          return (yield* exit) ?? undefined
        })
    })
  })

  const options = { concurrency: "unbounded", disableFatalDefects: true, maxIdleTime: local.idleTimeout } as const
  return Effect.provideService(sharding.registerEntity(SessionEntity, handlers, options), Sharding, sharding)
}
