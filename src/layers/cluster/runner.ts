import { PersistenceError, RunnerUnavailable } from "@effect/cluster/ClusterError"
import * as RunnerAddress from "@effect/cluster/RunnerAddress"
import * as RunnerHealth from "@effect/cluster/RunnerHealth"
import * as Runners from "@effect/cluster/Runners"
import * as RunnerServer from "@effect/cluster/RunnerServer"
import { RunnerStorage } from "@effect/cluster/RunnerStorage"
import * as Sharding from "@effect/cluster/Sharding"
import * as ShardingConfig from "@effect/cluster/ShardingConfig"
import * as SqlMessageStorage from "@effect/cluster/SqlMessageStorage"
import * as SqlRunnerStorage from "@effect/cluster/SqlRunnerStorage"
import { SocketServer } from "@effect/platform/SocketServer"
import * as RpcServer from "@effect/rpc/RpcServer"
import type { SqlClient } from "@effect/sql/SqlClient"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { ConfigError } from "../../services/ConfigError.js"
import type { DatabaseError } from "../../services/Cluster.js"
import type { Address } from "../shared/network/bind.js"
import { withSchemaLock } from "../shared/sql/sql.js"
import { settingUp } from "./postgres.js"
import { prefix, prepare } from "./tables.js"
import * as Transport from "./transport.js"

/** How long a silent node keeps its sessions. It is most of the time that a failover takes. */
export const silence: Duration.Duration = Duration.seconds(5)

/** Every node must agree on this, so it can never change. */
export const shards = 300

const configOf = (address: Address): Layer.Layer<ShardingConfig.ShardingConfig> =>
  ShardingConfig.layer({
    runnerAddress: Option.some(RunnerAddress.make(address.host, address.port)),
    shardsPerGroup: shards,
    // No advisory locks, since a paused node would keep holding them.
    shardLockDisableAdvisory: true,
    shardLockExpiration: silence,
    refreshAssignmentsInterval: Duration.millis(500),
    entityMessagePollInterval: Duration.seconds(1),
    // How long calls in progress get to finish. It is short, since a run or an event stream never ends by itself.
    entityTerminationTimeout: Duration.seconds(1),
    simulateRemoteSerialization: false
  })

/**
 * A request to a node that has gone silent would wait for its connection to time out, long after its sessions have
 * moved. This fails it as soon as the cluster drops that node, which makes the cluster send it to the new one.
 */
const abandoningLostNodes = (runners: Runners.Runners["Type"]): Runners.Runners["Type"] => {
  const losses = new Map<string, Deferred.Deferred<never, RunnerUnavailable>>()
  const lossOf = (address: RunnerAddress.RunnerAddress): Deferred.Deferred<never, RunnerUnavailable> => {
    const loss = losses.get(String(address)) ?? Deferred.unsafeMake<never, RunnerUnavailable>(FiberId.none)
    losses.set(String(address), loss)
    return loss
  }
  return {
    ...runners,
    send: (options) =>
      Effect.suspend(() => Effect.raceFirst(Effect.disconnect(runners.send(options)), lossOf(options.address))),
    onRunnerUnavailable: (address) =>
      Effect.suspend(() => {
        const loss = lossOf(address)
        losses.delete(String(address))
        return Effect.zipRight(
          Deferred.fail(loss, new RunnerUnavailable({ address })),
          runners.onRunnerUnavailable(address)
        )
      })
  }
}

/**
 * When a node joins, the cluster gives up its share of the shards all at once, on the connection that also carries the
 * heartbeat. Behind that queue the heartbeat could miss its deadline, which ends every session on this node.
 */
const releasingInTurn = (storage: RunnerStorage["Type"]): RunnerStorage["Type"] => {
  const turn = Effect.unsafeMakeSemaphore(1)
  return {
    ...storage,
    release: (address, shard) => turn.withPermits(1)(storage.release(address, shard)),
    // A finalizer calls this, and would wait for ever for a connection if the database is away.
    releaseAll: (address) =>
      Effect.timeoutFail(Effect.interruptible(storage.releaseAll(address)), {
        duration: silence,
        onTimeout: () => new PersistenceError({ cause: "The database did not release this node's shards in time." })
      })
  }
}

export interface Runner {
  readonly sharding: Sharding.Sharding["Type"]
  /** `HOST:PORT`, as the cluster's tables have it. */
  readonly address: string
  /** The addresses of the nodes that are alive. */
  readonly peers: Effect.Effect<ReadonlyArray<string>, unknown>
}

const nameOf = ({ host, port }: Address): string => `${host}:${port}`

/** Joins the cluster until the scope closes. A node is alive while it writes its heartbeat to the database. */
export const join = (wanted: Address): Effect.Effect<Runner, ConfigError | DatabaseError, SqlClient | Scope.Scope> =>
  Effect.gen(function* () {
    const key = yield* settingUp(prepare)
    const { address, server } = yield* Transport.listen(wanted, key)
    const storage = yield* Layer.merge(
      SqlRunnerStorage.layerWith({ prefix }),
      SqlMessageStorage.layerWith({ prefix })
    ).pipe(Layer.provideMerge(configOf(address)), Layer.build, withSchemaLock, settingUp)
    const runners = Layer.map(Runners.layerRpc, (context) =>
      Context.make(Runners.Runners, abandoningLostNodes(Context.get(context, Runners.Runners)))
    )
    const services = yield* RunnerServer.layer.pipe(
      Layer.provide(RpcServer.layerProtocolSocketServer),
      Layer.provideMerge(Sharding.layer),
      Layer.provide([runners, RunnerHealth.layerNoop, Transport.layerSerialization]),
      Layer.provide([
        Layer.succeed(SocketServer, server),
        Layer.succeed(Runners.RpcClientProtocol, Transport.clientProtocol(key)),
        Layer.succeedContext(Context.add(storage, RunnerStorage, releasingInTurn(Context.get(storage, RunnerStorage))))
      ]),
      Layer.build
    )
    return {
      sharding: Context.get(services, Sharding.Sharding),
      address: nameOf(address),
      peers: Effect.map(Context.get(storage, RunnerStorage).getRunners, (all) =>
        all.map(([peer]) => nameOf(peer.address))
      )
    }
  })
