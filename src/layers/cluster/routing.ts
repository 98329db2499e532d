import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { actingUser } from "../../services/ActingUser.js"
import { isLive, type WatchedEvent } from "../../services/Progress.js"
import { GatewayError, NotFound, type FullSessionGatewayService, Unavailable } from "../../services/SessionGateway.js"
import type { AnyOperation } from "../../services/SessionOperations.js"
import {
  type Attempt,
  type Parked,
  RunFailure,
  type SessionPlan,
  type WebhookRunnerService
} from "../../services/WebhookRunner.js"
import { describeSqlError } from "../shared/sql/sql.js"
import { schemas, SessionEntity } from "./protocol.js"
import type { PlaceOf } from "./residence.js"
import type { Runner } from "./runner.js"

const pause = "200 millis"

/** How long a call waits for a session's node. It is longer than a failover takes. */
const patience = "30 seconds"

/** These wait for a turn or a plugin, however long it takes. */
const unbounded: ReadonlyArray<AnyOperation> = ["command", "runPlugin", "callHost"]

/** Retries a request that was interrupted, which is what happens when its entity moves to another node. */
const followingMoves = <A, E>(request: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.catchAllCause(request, (cause) =>
    Cause.isInterruptedOnly(cause) ? Effect.delay(followingMoves(request), pause) : Effect.failCause(cause)
  ).pipe(Effect.interruptible)

const describe = (cause: Cause.Cause<unknown>): string =>
  `The session's node failed: ${describeSqlError(Cause.squash(cause))}`

const refusalOf = (cause: Cause.Cause<unknown>): GatewayError =>
  Option.getOrElse(
    Option.filter(Cause.failureOption(cause), Schema.is(GatewayError)),
    () => new Unavailable({ code: "unavailable", message: describe(cause) })
  )

/** The entity's answer, with whatever else went wrong on the way as `Unavailable`. */
export const answered = <A>(request: Effect.Effect<A, unknown>): Effect.Effect<A, GatewayError> =>
  Effect.catchAllCause(followingMoves(request), (cause) => Effect.fail(refusalOf(cause)))

/** The call reached a node that has lost the session and does not know yet. The store refused it, so nothing was done. */
const isMisplaced = ({ code }: GatewayError): boolean => code === "fenced" || code === "locked"

const unreachable = (): Unavailable =>
  new Unavailable({
    code: "node-unreachable",
    message: `The session's node gave no answer in ${patience}. Check that each node can reach the others' --runner-address.`
  })

export interface Routes extends Pick<FullSessionGatewayService, "call" | "events" | "watch"> {
  readonly runner: WebhookRunnerService
}

/** Reaches any session, wherever the cluster has placed it. */
export const makeRoutes = ({ sharding }: Runner, placeOf: PlaceOf): Effect.Effect<Routes> =>
  Effect.map(sharding.makeClient(SessionEntity), (entity) => {
    const entityOf = (id: string): Effect.Effect<ReturnType<typeof entity>, GatewayError> =>
      Effect.mapBoth(placeOf(id), {
        onFailure: ({ reason: code, message }) =>
          new (code === "not-found" ? NotFound : Unavailable)({ code, message }),
        onSuccess: ({ root }) => entity(root)
      })

    const run = (
      plan: SessionPlan,
      attempt: Attempt | undefined,
      until: "opened" | "finished"
    ): Effect.Effect<Parked | undefined, RunFailure> =>
      Effect.catchAllCause(followingMoves(entity(plan.sessionId).Run({ plan, attempt, until })), (cause) => {
        const error = Cause.squash(cause)
        return error instanceof RunFailure ? error : new RunFailure({ message: describe(cause), transient: true })
      })

    const follow = (sessionId: string, from: number, progress: boolean): Stream.Stream<WatchedEvent, GatewayError> =>
      Stream.suspend(() => {
        let next = from
        // Skip repeated events: when the cluster sends this request again, the stream restarts from where it first
        // began.
        const isNew = (event: WatchedEvent): boolean => event.seq === undefined || (event.seq === next && ++next > 0)
        const stretch = Stream.unwrap(
          Effect.map(entityOf(sessionId), (client) => client.Events({ sessionId, from: next, progress }))
        )
        return stretch.pipe(
          Stream.filter(isNew),
          Stream.catchAllCause((cause) => {
            const refusal = refusalOf(cause)
            return refusal._tag === "Unavailable" ? Stream.empty : Stream.fail(refusal)
          }),
          Stream.concat(Stream.execute(Effect.sleep(pause))),
          Stream.forever
        )
      })

    return {
      call: (sessionId, operation, input) => {
        const request = Effect.flatMap(Effect.all([entityOf(sessionId), actingUser]), ([client, user]) => {
          // It keeps its id when it follows a move, so that the next node knows it for a repeat.
          const call = client.Call({ callId: crypto.randomUUID(), sessionId, operation, input, user })
          return answered(Effect.flatMap(call, Schema.decodeUnknown(schemas[operation].output)))
        })
        if (unbounded.includes(operation)) return request
        return request.pipe(
          Effect.retry({ while: isMisplaced, schedule: Schedule.upTo(Schedule.spaced(pause), "10 seconds") }),
          Effect.timeoutFail({ duration: patience, onTimeout: unreachable })
        )
      },
      events: (sessionId, from) => Stream.filter(follow(sessionId, from, false), isLive),
      watch: (sessionId, from) => follow(sessionId, from, true),
      runner: {
        open: (plan, attempt) =>
          run(plan, attempt, "opened").pipe(
            Effect.timeoutFail({
              duration: "2 minutes",
              onTimeout: () => new RunFailure({ message: "The session's node gave no answer.", transient: true })
            }),
            Effect.as({ finish: run(plan, attempt, "finished") })
          )
      }
    }
  })
