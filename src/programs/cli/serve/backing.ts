import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { handOver } from "../../../layers/gateway/handOver.js"
import * as LocalGateway from "../../../layers/gateway/LocalGateway.js"
import type { Options as WebhookOptions } from "../../../layers/webhooks/options.js"
import * as WebhooksLive from "../../../layers/webhooks/WebhooksLive.js"
import { ClusterNode, Database } from "../../../services/Cluster.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { Schedules } from "../../../services/Schedules.js"
import type { SessionGateway } from "../../../services/SessionGateway.js"
import { Sessions } from "../../../services/Sessions.js"
import type { Settings } from "../../../services/Settings.js"
import type { Webhooks } from "../../../services/Webhooks.js"
import { type DatabaseFlags, databaseLayer, databaseUrl } from "../database.js"
import { variable } from "../setup.js"

/** `HOST:PORT`, with an IPv6 host in brackets. */
export const parseRunnerAddress = (
  text: string
): Effect.Effect<{ readonly host: string; readonly port: number }, ConfigError> => {
  const refuse = (problem: string): ConfigError => new ConfigError({ field: "--runner-address", problem })
  const [, name, bracketed, port] = /^(?:([\w.-]+)|\[([\da-f:.]+)\]):(\d{1,5})$/i.exec(text.trim()) ?? []
  const host = name ?? bracketed
  if (host === undefined || Number(port) > 65_535) return refuse("Expected HOST:PORT, such as 10.0.0.5:3090.")
  if (/^[0.:]+$/.test(host)) return refuse(`Other nodes cannot connect to ${host}. Give this machine's own address.`)
  return Effect.succeed({ host, port: Number(port) })
}

interface StartedBacking {
  readonly services: Context.Context<SessionGateway | Webhooks | Schedules>
  /** Ends once the node has settled. Until then it serves requests, but sessions may still move to it. */
  readonly settled: Effect.Effect<void>
}

/** What a server keeps its state in and runs its sessions on: this machine, or a cluster. */
export interface Backing {
  readonly overrides: Layer.Layer<never, unknown, Settings>
  readonly start: (
    gateway: LocalGateway.Options,
    webhooks: WebhookOptions
  ) => Effect.Effect<StartedBacking, unknown, LocalGateway.Requirements | Scope.Scope>
}

const oneMachine: Backing = {
  overrides: Layer.empty,
  start: Effect.fnUntraced(function* (gateway, webhooks) {
    // The gateway comes first, since a resumed webhook session may ask a question at once.
    const services = yield* Layer.build(Layer.provideMerge(WebhooksLive.layer(webhooks), LocalGateway.layer(gateway)))
    // The gateway and the webhooks close in turn, each waiting for its own sessions. Start both waits together.
    const { live } = yield* Sessions.acrossOwners
    yield* Effect.addFinalizer(() =>
      Effect.forkDaemon(Effect.flatMap(live, (all) => handOver(all, gateway.drain ?? 0)))
    )
    return { services, settled: Effect.void }
  })
}

export const backingOf = (
  flags: DatabaseFlags & { readonly runnerAddress: string | undefined }
): Effect.Effect<Backing, ConfigError> =>
  Effect.gen(function* () {
    const url = databaseUrl(flags)
    const runnerAddress = flags.runnerAddress === undefined ? undefined : yield* parseRunnerAddress(flags.runnerAddress)
    if (url === undefined && runnerAddress === undefined) return oneMachine
    if (url === undefined) return yield* new ConfigError({ field: "--runner-address", problem: "It needs --database." })
    if (variable("BRIDLE_CONSOLE_TOKEN") === undefined) {
      yield* Effect.logWarning("BRIDLE_CONSOLE_TOKEN is not set, so this node has a token that no other takes.")
    }
    const databaseHost = URL.parse(Redacted.value(url))?.hostname ?? ""
    if (runnerAddress === undefined && !/^(|localhost|127\..*|\[::1\])$/.test(databaseHost)) {
      yield* Effect.logWarning("Without --runner-address, nodes on other machines cannot reach this one.")
    }
    const ClusterLive = yield* Effect.promise(() => import("../../host/cluster/ClusterLive.js"))
    return {
      overrides: databaseLayer(url),
      start: Effect.fnUntraced(function* (gateway, webhooks) {
        const database = yield* Effect.flatten(Effect.serviceOption(Database))
        const node = ClusterLive.layer({ ...gateway, runnerAddress, webhooks })
        const services = yield* Effect.provideService(Layer.build(node), Database, database)
        const { address, settled } = Context.get(services, ClusterNode)
        yield* Effect.annotateLogs(Effect.logInfo("joined the cluster"), { runner: address })
        return { services, settled }
      })
    }
  })
