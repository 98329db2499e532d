import { SqlClient } from "@effect/sql/SqlClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Node from "../../../layers/cluster/Node.js"
import { pool } from "../../../layers/cluster/postgres.js"
import { silence } from "../../../layers/cluster/runner.js"
import { attendStored } from "../../../layers/gateway/attendStored.js"
import { Inbox } from "../../../layers/gateway/Inbox.js"
import * as LocalGateway from "../../../layers/gateway/LocalGateway.js"
import { placeOf } from "../../../layers/store/postgresTables.js"
import * as SqlInbox from "../../../layers/webhooks/inbox/SqlInbox.js"
import type { Options as WebhookOptions } from "../../../layers/webhooks/options.js"
import * as SessionRunner from "../../../layers/webhooks/SessionRunner.js"
import * as WebhooksCore from "../../../layers/webhooks/WebhooksCore.js"
import type { ConfigError } from "../../../services/ConfigError.js"
import { ClusterNode, type Database, type DatabaseError } from "../../../services/Cluster.js"
import type { Schedules } from "../../../services/Schedules.js"
import { SessionGateway } from "../../../services/SessionGateway.js"
import { servedSessions } from "../../../layers/shared/log/servedSessions.js"
import { WebhookInbox } from "../../../services/WebhookInbox.js"
import { WebhookRunner } from "../../../services/WebhookRunner.js"
import type { WebhookError, Webhooks } from "../../../services/Webhooks.js"

export interface Options extends LocalGateway.Options {
  /** Where this node listens for the others, and where they reach it. By default, a free loopback port. */
  readonly runnerAddress?: { readonly host: string; readonly port: number } | undefined
  /** `concurrency` applies to each node. The gateway's `drain` option also applies to webhook sessions. */
  readonly webhooks?: WebhookOptions | undefined
}

/**
 * Makes a host one node of a cluster. It takes the place of the single machine's gateway and webhooks, and needs
 * `DatabaseLive.layer` in the host's `overrides`.
 */
export const layer = ({
  runnerAddress = { host: "127.0.0.1", port: 0 },
  webhooks,
  ...options
}: Options = {}): Layer.Layer<
  SessionGateway | Webhooks | Schedules | ClusterNode,
  ConfigError | DatabaseError | WebhookError,
  Database | LocalGateway.Requirements
> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const sql = yield* pool
      const sessions = yield* servedSessions
      const onDatabase = Effect.provideService(SqlClient, sql)
      const inbox = yield* onDatabase(SqlInbox.make)
      const node = yield* onDatabase(
        Node.make(runnerAddress, {
          sessions,
          gateway: yield* LocalGateway.make(options),
          runner: SessionRunner.make(sessions),
          placeOf: (id) => placeOf(sql, id),
          drain: options.drain ?? 0,
          idleTimeout: options.idleTimeout ?? "10 minutes"
        })
      )
      yield* Effect.forkScoped(attendStored(sessions, node.gateway, (yield* Inbox).timeout))
      const parts = [Layer.succeed(WebhookInbox, inbox), Layer.succeed(WebhookRunner, node.runner)] as const
      const service = yield* Layer.build(
        Layer.provide(WebhooksCore.layer({ lease: silence, ...webhooks }), Layer.merge(...parts))
      )
      return service.pipe(Context.add(SessionGateway, node.gateway), Context.add(ClusterNode, node))
    })
  )
