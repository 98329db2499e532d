import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as PubSub from "effect/PubSub"
import * as Queue from "effect/Queue"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Change } from "../../../services/DynamicPlugin.js"
import type { DynamicRunnerService, SessionPlugins } from "../../../services/DynamicRunner.js"
import type { SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { pipelineServices } from "../facade/pipelineServices.js"
import { applyWaiting } from "./applyWaiting.js"
import { retireEarlierPlugins } from "./earlierPlugins.js"
import type { Engine } from "./Engine.js"
import { Hub } from "./Hub.js"
import { Plugins } from "./Plugins.js"
import { ServiceTable } from "./ServiceTable.js"

const openPlugins = Effect.fnUntraced(function* (hub: Hub, session: SessionHandle) {
  const scope = yield* Scope.fork(session.scope, ExecutionStrategy.sequential)
  hub.sessions.add(session)
  yield* Scope.addFinalizer(
    scope,
    Effect.sync(() => hub.sessions.delete(session))
  )
  const servicesChanged = yield* Queue.dropping<void>(1)
  const services = new ServiceTable(() => servicesChanged.unsafeOffer(undefined))
  const around = { hub, session, services, scope }

  const oneAtATime = yield* Effect.makeSemaphore(1)
  const settle: Effect.Effect<void> = oneAtATime.withPermits(1)(applyWaiting(() => plugins.byId.values()))
  const plugins = new Plugins(around, settle)
  // Added after `scope`, so it runs first: each plugin stops in good order.
  yield* Scope.addFinalizer(session.scope, plugins.close())

  for (const service of pipelineServices(session)) yield* Effect.orDie(Scope.extend(plugins.expose(service), scope))
  yield* Effect.forkIn(
    Effect.interruptible(Effect.forever(Effect.zipRight(Queue.take(servicesChanged), settle))),
    scope
  )
  yield* retireEarlierPlugins(around)
  return plugins
})

/** The runner, with whatever runs its host halves. */
export const makeRunner = (engine: Engine): Effect.Effect<DynamicRunnerService, never, Settings | Scope.Scope> =>
  Effect.gen(function* () {
    const changes = yield* Effect.acquireRelease(PubSub.unbounded<Change>(), PubSub.shutdown)
    const hub = new Hub(engine, (yield* Settings).limits, changes)
    const opened = new WeakMap<SessionHandle, Effect.Effect<SessionPlugins>>()
    return {
      pluginsOf: (session) =>
        Effect.flatMap(Effect.cached(openPlugins(hub, session)), (open) => {
          const first = opened.get(session) ?? open
          opened.set(session, first)
          return Effect.uninterruptible(first)
        }),
      requests: Effect.sync(() => hub.requests),
      watch: Stream.fromPubSub(changes, { scoped: true }),
      attachConsole: (options) => Effect.suspend(() => hub.attachConsole(options))
    }
  })
