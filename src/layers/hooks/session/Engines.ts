import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { HookEngine } from "./HookEngine.js"
import { SessionFiles } from "./SessionFiles.js"

export interface EnginesService {
  /**
   * The one engine that all rows, skills and agents of a session share. A subagent has its parent's, if that has one.
   * It lasts as long as the session, since the plugin that first asked may leave with a change of preset.
   */
  readonly of: (session: SessionHandle) => Effect.Effect<HookEngine, never, Settings>
  /** Like `of`, but it never creates an engine. */
  readonly find: (session: SessionHandle) => HookEngine | undefined
}

const make = (): EnginesService => {
  const engines = new WeakMap<SessionHandle, HookEngine>()
  const find = (session: SessionHandle): HookEngine | undefined =>
    engines.get(session) ?? (session.parent && find(session.parent))
  return {
    find,
    of: Effect.fnUntraced(function* (session: SessionHandle) {
      const existing = find(session)
      if (existing !== undefined) return existing
      const files = yield* Scope.extend(SessionFiles.make(session, (yield* Settings).home), session.scope)
      const engine = new HookEngine(session, files)
      engines.set(session, engine)
      return engine
    })
  }
}

/** It has a default, so no host needs to provide it. An engine is reached only through its own session. */
export class Engines extends Context.Reference<Engines>()("bridle/host/HookEngines", { defaultValue: make }) {}
