import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { ConfigError } from "../../services/ConfigError.js"
import type { ClusterNodeService, DatabaseError } from "../../services/Cluster.js"
import type { FullSessionGatewayService } from "../../services/SessionGateway.js"
import type { WebhookRunnerService } from "../../services/WebhookRunner.js"
import type { Address } from "../shared/network/bind.js"
import { doorOf, shareOverviews } from "./overviews.js"
import { makeRoutes } from "./routing.js"
import { join } from "./runner.js"
import { type Local, serveSessions } from "./sessionEntity.js"
import { prune } from "./tables.js"

export interface Node extends ClusterNodeService {
  readonly gateway: FullSessionGatewayService
  readonly runner: WebhookRunnerService
}

/** One node of a cluster. Closing the scope leaves it, and closes the sessions here so that others can take them. */
export const make = (
  wanted: Address,
  local: Local
): Effect.Effect<Node, ConfigError | DatabaseError, SqlClient | Scope.Scope> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const runner = yield* join(wanted)
    const { publish, overview, reconnectMcp } = yield* shareOverviews(sql, runner, local.gateway)
    yield* serveSessions(sql, runner, local, publish)
    const tidy = Effect.repeat(Effect.ignoreLogged(prune(sql)), Schedule.spaced("10 seconds"))
    yield* runner.sharding.registerSingleton("bridle/prune", Effect.asVoid(tidy))
    const routes = yield* makeRoutes(runner, local.placeOf)
    return {
      address: runner.address,
      gateway: {
        workspaces: local.gateway.workspaces,
        call: routes.call,
        events: routes.events,
        watch: routes.watch,
        overview,
        reconnectMcp
      },
      runner: { ...routes.runner, waiting: local.runner.waiting },
      settled: Effect.sync(() => doorOf(runner)).pipe(
        Effect.repeat({ until: (door) => door !== undefined, schedule: Schedule.spaced("100 millis") }),
        Effect.timeout("10 seconds"),
        Effect.ignore
      )
    }
  })
