import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { PointInput, PointName, PointOutput } from "../../../services/ExtensionPoints.js"
import type { ListenerOptions } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import type { Needs } from "./Dispatcher.js"
import type { Engine } from "./Engine.js"

export type Listening = Effect.Effect<void, never, Needs | Scope.Scope>

/** Listens in the engine's session and in its subagents. `session` is the one that the event is in. */
export const listen = <Name extends PointName>(
  { options: { registry } }: Engine,
  point: Name,
  listener: (
    input: PointInput<Name>,
    session: SessionHandle
  ) => Effect.Effect<PointOutput<Name> | void, unknown, Needs>,
  options?: ListenerOptions
): Listening =>
  registry.on(point, (input) => Effect.flatMap(Session, (session) => listener(input, session)), {
    inherited: true,
    ...options
  })
