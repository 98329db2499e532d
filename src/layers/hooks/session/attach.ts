import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Scope from "effect/Scope"
import type { ConfigError } from "../../../services/ConfigError.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import { load, type HookPlan } from "../config/load.js"
import type { Needs } from "./Dispatcher.js"
import type { HookEngine } from "./HookEngine.js"
import { Engines } from "./Engines.js"
import { HookSet } from "./HookSet.js"
import { sessionListeners } from "./sessionListeners.js"
import { toolListeners } from "./toolListeners.js"
import { turnListeners } from "./turnListeners.js"

export type AttachNeeds = Needs | Session | Registry | Scope.Scope

/** Loads a plan's hooks for the current session, less the files that the sets `beside` it have. */
export const addSet = (
  engine: HookEngine,
  { name, plan }: { readonly name: string; readonly plan: HookPlan },
  beside: ReadonlyArray<HookSet>
): Effect.Effect<HookSet, ConfigError, AttachNeeds> =>
  Effect.gen(function* () {
    const owner = yield* Session
    const neighbours = {
      taken: beside.flatMap(({ loaded }) => loaded.applied),
      switches: beside.flatMap(({ loaded }) => loaded.switches)
    }
    const loaded = yield* load(plan, owner.workspace, neighbours)
    const scope = yield* Effect.scope
    const processes = yield* Scope.fork(scope, ExecutionStrategy.parallel)
    const set = new HookSet({ name, plan, neighbours, owner, registry: yield* Registry, scope, processes }, loaded)
    const told = engine.setsOf(owner).flatMap((other) => other.loaded.warnings)
    yield* set.adopt(loaded, told)
    yield* Effect.forEach([...sessionListeners, ...turnListeners, ...toolListeners], (listen) => listen(engine, set))
    // Only the first set in the list runs hooks, so a set is listed only while its listeners are registered.
    yield* Effect.acquireRelease(
      Effect.sync(() => engine.sets.add(set)),
      () => Effect.sync(() => engine.sets.delete(set))
    )
    return set
  })

/** Loads a row's hooks for the current session. A subagent has its parent's already. */
export const attach = (name: string, plan: HookPlan): Effect.Effect<void, ConfigError, AttachNeeds> =>
  Effect.gen(function* () {
    const session = yield* Session
    if (session.parent !== undefined) return
    const engine = yield* (yield* Engines).of(session)
    // While the session changes its preset, the old one's sets are still there, and are about to go.
    const scope = yield* Effect.scope
    const staying = engine
      .setsOf(session)
      .filter(({ options }) => options.scope === scope || options.registry.origin.preset === undefined)
    yield* addSet(engine, { name, plan }, staying)
  })
