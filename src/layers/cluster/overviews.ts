import { EntityId } from "@effect/cluster/EntityId"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { NotFound, type FullSessionGatewayService } from "../../services/SessionGateway.js"
import { type McpServerStatus, Overview } from "../../services/SessionOperations.js"
import { mergeWaiting } from "../../services/Waiting.js"
import { rowsOf, Text } from "../shared/sql/sql.js"
import { NodeEntity } from "./protocol.js"
import { answered } from "./routing.js"
import { type Runner, shards } from "./runner.js"
import { away } from "./sessionEntity.js"

const Row = Schema.Struct({ door: Text, overview: Schema.parseJson(Overview) })

export interface Overviews extends Pick<FullSessionGatewayService, "overview" | "reconnectMcp"> {
  /** Stores this node's overview now, if it has changed. */
  readonly publish: Effect.Effect<void>
}

/** An entity id that is placed on this node, if it holds any shard. */
export const doorOf = ({ sharding }: Runner): string | undefined => {
  for (let n = 0; n < 10 * shards; n++) {
    if (sharding.hasShardId(sharding.getShardId(EntityId.make(`door-${n}`), "default"))) return `door-${n}`
  }
  return undefined
}

/** Every node finds the requests of unloaded sessions in the store's index, which is never behind. */
const onlyLoaded = (overview: Overview): Overview => {
  const loaded = new Set(overview.live.map(({ id }) => id))
  return { ...overview, waiting: overview.waiting.filter(({ sessionId }) => loaded.has(sessionId)) }
}

/** Each node keeps its overview in the database, so that a console's poll reads one table, however many nodes there are. */
export const shareOverviews = (
  sql: SqlClient,
  runner: Runner,
  local: FullSessionGatewayService
): Effect.Effect<Overviews, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { address, sharding } = runner
    // Prefix MCP server ids with the node's address, since they are unique only on their own node.
    const mark = `${address} `
    const marked = (server: McpServerStatus): McpServerStatus => ({ ...server, id: mark + server.id })
    const own = Effect.map(local.overview, (overview) => ({ ...overview, mcpServers: overview.mcpServers.map(marked) }))

    let published: string | undefined
    const turn = yield* Effect.makeSemaphore(1)
    const publish = Effect.gen(function* () {
      const [door, overview] = [doorOf(runner) ?? null, JSON.stringify(onlyLoaded(yield* own))]
      if (published === door + overview) return
      published = undefined
      yield* sql`
        INSERT INTO bridle_overviews (address, door, overview) VALUES (${address}, ${door}, ${overview})
        ON CONFLICT (address) DO UPDATE SET door = EXCLUDED.door, overview = EXCLUDED.overview`
      published = door + overview
    }).pipe(turn.withPermits(1), Effect.ignore)
    yield* publish.pipe(Effect.repeat(Schedule.spaced("500 millis")), Effect.interruptible, Effect.forkScoped)

    const others = runner.peers.pipe(
      Effect.flatMap((peers) =>
        rowsOf(
          Row,
          sql`SELECT door, overview FROM bridle_overviews WHERE address <> ${address} AND ${sql.in("address", peers)}`
        )
      ),
      Effect.mapError(away)
    )

    const missing = (id: string): NotFound =>
      new NotFound({ code: "not-found", message: `There is no MCP server ${id}.` })
    const reconnectHere: Overviews["reconnectMcp"] = (id) =>
      id.startsWith(mark) ? Effect.map(local.reconnectMcp(id.slice(mark.length)), marked) : missing(id)
    const handlers = NodeEntity.of({ ReconnectMcp: ({ payload }) => reconnectHere(payload.serverId) })
    yield* sharding.registerEntity(NodeEntity, Effect.succeed(handlers), { concurrency: "unbounded" })
    const nodes = yield* sharding.makeClient(NodeEntity)

    return {
      publish,
      overview: Effect.zipWith(own, others, (mine, rows) => {
        const all = [mine, ...rows.map(({ overview }) => overview)]
        return {
          live: all.flatMap(({ live }) => live),
          waiting: mergeWaiting(all.flatMap(({ waiting }) => waiting)),
          mcpServers: all.flatMap(({ mcpServers }) => mcpServers).sort((a, b) => a.id.localeCompare(b.id))
        }
      }),
      reconnectMcp: (serverId) =>
        serverId.startsWith(mark)
          ? reconnectHere(serverId)
          : Effect.flatMap(others, (rows) => {
              const door = rows.find(({ overview }) => overview.mcpServers.some(({ id }) => id === serverId))?.door
              return door ? answered(nodes(door).ReconnectMcp({ serverId })) : missing(serverId)
            })
    }
  })
