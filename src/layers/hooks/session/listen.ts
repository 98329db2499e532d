import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { PointInput, PointName, PointOutput } from "../../../services/ExtensionPoints.js"
import type { ListenerOptions } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import type { Needs } from "./Dispatcher.js"
import type { HookEngine } from "./HookEngine.js"
import type { HookSet } from "./HookSet.js"

export type Listening = (engine: HookEngine, set: HookSet) => Effect.Effect<void, never, Needs | Scope.Scope>

/**
 * Listens in a set's session and in its subagents. Every set listens, since any may go with a change of preset, but
 * the first acts for all, so that all hooks that match start at once.
 */
export const listen =
  <Name extends PointName>(
    point: Name,
    listener: (
      engine: HookEngine,
      session: SessionHandle,
      input: PointInput<Name>
    ) => Effect.Effect<PointOutput<Name> | void, unknown, Needs>,
    options?: ListenerOptions & { readonly inEverySet?: boolean }
  ): Listening =>
  (engine, set) =>
    set.options.registry.on(
      point,
      (input) =>
        Effect.flatMap(Session, (session) =>
          options?.inEverySet || engine.setsOf(session)[0] === set ? listener(engine, session, input) : Effect.void
        ),
      { inherited: true, last: options?.last }
    )
