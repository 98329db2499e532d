import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import {
  type McpConnection,
  type McpConnectorService,
  McpError,
  type McpTarget
} from "../../../services/McpConnector.js"
import type { McpCaller, McpCatalog, McpPolicy } from "../../../services/McpSupervisor.js"
import type { JsonObject } from "../../../services/Message.js"
import type { ListLimits } from "../pages.js"
import { Calls } from "./Calls.js"
import { discover, type Discovery } from "./discover.js"

/** One connection that has been through discovery. */
export interface Link {
  readonly catalog: McpCatalog
  readonly revision: string | undefined
  readonly calls: Pick<Calls, "count" | "drained">
  readonly request: (method: string, params: JsonObject, caller?: McpCaller) => Effect.Effect<JsonObject, McpError>
  /** Waits until the changes announced so far have been fetched, and lists that are past their lifetime too. */
  readonly caughtUp: Effect.Effect<void>
  /** False once the connection is known to be of no more use. */
  readonly usable: boolean
  /** Checks health and follows changes to the lists, until the connection is gone. Gives the reason. */
  readonly watch: (onCatalog: (catalog: McpCatalog) => Effect.Effect<void>) => Effect.Effect<McpError>
}

export interface LinkOptions {
  readonly connector: McpConnectorService
  readonly target: McpTarget
  readonly policy: McpPolicy
  readonly limits: ListLimits
  readonly onOutput: (text: string) => void
}

const listChanges = ["notifications/tools/list_changed", "notifications/prompts/list_changed"]

/** The pause between fetches of the lists, since some servers announce a change whenever they are asked for a list. */
const refetchPause = "1 second"
/**
 * After a server's session expires, how long other requests get to be refused too, and so learn that they can retry.
 */
const refusalGrace = "1 second"

/** A shorter cache lifetime is raised to this, so that a list is not fetched again before every step. */
const minLifetimeMs = 1_000

const isAnswer = ({ reason }: McpError): boolean => reason === "refused" || reason === "invalid"

const within = <A, R>(
  work: Effect.Effect<A, McpError, R>,
  duration: Duration.DurationInput,
  what: string
): Effect.Effect<A, McpError, R> =>
  Effect.timeoutFail(work, {
    duration,
    onTimeout: () =>
      new McpError({ reason: "timeout", message: `${what} in ${Duration.format(duration)} (startupTimeoutMs).` })
  })

/** The time limit starts once the running calls end, since some servers answer no ping during a call. */
const ping = (connection: McpConnection, calls: Calls, limit: Duration.DurationInput): Effect.Effect<void, McpError> =>
  Effect.raceFirst(
    Effect.catchIf(Effect.asVoid(connection.request("ping", {})), isAnswer, () => Effect.void),
    Effect.zipRight(
      Effect.zipRight(calls.drained, Effect.sleep(limit)),
      new McpError({ reason: "timeout", message: `It did not answer a ping in ${Duration.format(limit)}.` })
    )
  )

export const openLink = (options: LinkOptions): Effect.Effect<Link, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const { connector, target, policy, limits, onOutput } = options
    const calls = new Calls(policy)
    const broken = yield* Deferred.make<McpError>()
    const suspicions = yield* Queue.dropping<void>(1)
    const announcements = yield* Queue.dropping<void>(1)
    const fetched = yield* Effect.makeLatch(true)
    let usable = true

    const refetch = (): void => {
      fetched.unsafeClose()
      announcements.unsafeOffer()
    }
    const onNotification = (method: string): void => (listChanges.includes(method) ? refetch() : undefined)
    const start = Effect.gen(function* () {
      const probeHeadStart = Duration.toMillis(policy.startupTimeout) / 10
      const connection = yield* connector.connect({
        ...target,
        probeHeadStart,
        onNotification,
        onOutput,
        onElicitation: calls.elicit
      })
      return { connection, first: yield* discover(connection, limits) }
    })
    const { connection, first } = yield* within(start, policy.startupTimeout, "It was not ready")
    let known: Discovery = first
    let readAt = yield* Clock.currentTimeMillis

    // Many servers send a lifetime of 0 by default, so it counts as none given. Such a list never goes stale if the
    // server announces changes. Otherwise it lasts for one health-check interval.
    const isStale = (now: number): boolean => {
      const unstated = connection.announcesChanges?.() ? Infinity : Duration.toMillis(policy.healthCheckInterval)
      return known.lifetimes.some((lifetime) => now - readAt >= Math.max(minLifetimeMs, lifetime || unstated))
    }
    const caughtUp = Effect.flatMap(Clock.currentTimeMillis, (now) => {
      if (usable && isStale(now)) {
        readAt = now
        refetch()
      }
      return fetched.await
    })

    const follow = (onCatalog: (catalog: McpCatalog) => Effect.Effect<void>): Effect.Effect<never> =>
      Effect.gen(function* () {
        yield* announcements.take
        const next = yield* Effect.either(within(discover(connection, limits), policy.startupTimeout, "No list came"))
        readAt = yield* Clock.currentTimeMillis
        if (next._tag === "Right") yield* onCatalog((known = next.right).catalog)
        else {
          const { catalog } = known
          const warning = `Its changed list could not be read, so the old one stays: ${next.left.message}`
          yield* onCatalog({ ...catalog, warnings: [...catalog.warnings, warning] })
          yield* suspicions.offer()
        }
        yield* fetched.open
        if (yield* announcements.isFull) yield* Effect.sleep(refetchPause)
      }).pipe(Effect.forever)

    const unhealthy = Effect.timeoutOption(suspicions.take, policy.healthCheckInterval).pipe(
      Effect.zipRight(ping(connection, calls, policy.healthCheckInterval)),
      Effect.forever,
      Effect.flip
    )

    const judge = (error: McpError): Effect.Effect<unknown> => {
      if (isAnswer(error)) return Effect.void
      if (error.reason !== "expired" && error.reason !== "unavailable") return suspicions.offer()
      usable = false
      return Deferred.succeed(broken, error)
    }
    const refused = Effect.zipLeft(Deferred.await(broken), Effect.timeoutOption(calls.drained, refusalGrace))

    return {
      catalog: first.catalog,
      revision: connection.revision,
      calls,
      get usable() {
        return usable
      },
      request: (method, params, caller) =>
        Effect.tapError(
          calls.run((onProgress, elicit) => connection.request(method, params, onProgress, elicit), caller),
          judge
        ),
      caughtUp,
      watch: (onCatalog) =>
        Effect.raceAll([connection.lost, refused, unhealthy, follow(onCatalog)]).pipe(
          Effect.ensuring(Effect.map(fetched.open, () => void (usable = false)))
        )
    }
  })
