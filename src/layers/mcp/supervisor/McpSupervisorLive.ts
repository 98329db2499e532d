import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as PubSub from "effect/PubSub"
import * as Stream from "effect/Stream"
import { McpConnector } from "../../../services/McpConnector.js"
import {
  type McpPolicy,
  type McpServer,
  type McpStatus,
  McpSupervisor,
  type McpSupervisorService
} from "../../../services/McpSupervisor.js"
import { Settings } from "../../../services/Settings.js"
import { defaultPolicy } from "./policy.js"
import { SupervisedServer } from "./SupervisedServer.js"

const make = (policy: Partial<McpPolicy>): Effect.Effect<McpSupervisorService, never, McpConnector | Settings> =>
  Effect.gen(function* () {
    const connector = yield* McpConnector
    const { limits } = yield* Settings
    const servers = new Set<McpServer>()
    const ticks = yield* PubSub.sliding<void>(1)
    const onChange = PubSub.publish(ticks, undefined)

    return {
      supervise: (options) =>
        Effect.gen(function* () {
          const server = new SupervisedServer(options, {
            connector,
            limits,
            policy: { ...defaultPolicy, ...policy, ...options.policy },
            updates: yield* PubSub.unbounded<McpStatus>(),
            onChange
          })
          servers.add(server)
          yield* Effect.addFinalizer(() =>
            Effect.zipRight(
              Effect.sync(() => servers.delete(server)),
              server.close
            )
          )
          yield* Effect.forkScoped(Effect.interruptible(server.run))
          yield* onChange
          return server
        }).pipe(Effect.uninterruptible),
      servers: Effect.sync(() => [...servers]),
      changes: Stream.unwrapScoped(
        Effect.map(PubSub.subscribe(ticks), (changed) => Stream.concat(Stream.void, Stream.fromQueue(changed)))
      ).pipe(Stream.map(() => [...servers].map(({ status }) => status)))
    }
  })

/** `policy` replaces the defaults for every server that has none of its own. */
export const layer = (policy: Partial<McpPolicy> = {}): Layer.Layer<McpSupervisor, never, McpConnector | Settings> =>
  Layer.effect(McpSupervisor, make(policy))
