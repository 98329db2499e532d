import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Scope from "effect/Scope"
import type { ConfigError } from "../../../services/ConfigError.js"
import type { PointInput } from "../../../services/ExtensionPoints.js"
import { Notices } from "../../../services/Notices.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { load, type Loaded, type Neighbours, type Plan } from "../config/load.js"
import type { Needs } from "./Dispatcher.js"
import { Engine } from "./Engine.js"
import { listen, type Listening } from "./listen.js"
import { SessionFiles } from "./SessionFiles.js"
import { sessionListeners } from "./sessionListeners.js"
import { toolListeners } from "./toolListeners.js"
import { turnListeners } from "./turnListeners.js"

declare module "../../../services/ExtensionPoints.js" {
  interface ExtensionPoints {
    /** How the hook plugins of one session find each other, so that they share files and load nothing twice. */
    "hooks/engines": { readonly input: Record<string, never>; readonly output: Engine }
  }
}

type Attaching<E> = Effect.Effect<void, E, Needs | Session | Registry | Scope.Scope>

const neighboursOf = (engines: ReadonlyArray<Engine>): Neighbours => ({
  taken: engines.flatMap(({ loaded }) => loaded.applied),
  switches: engines.flatMap(({ loaded }) => loaded.switches)
})

const sameTexts = (a: Loaded, b: Loaded): boolean => JSON.stringify([...a.texts]) === JSON.stringify([...b.texts])

/** Picks up edits at the start of each turn. A file that has become broken or untrusted takes no guard away. */
const reloadEachTurn = (engine: Engine, neighbours: Neighbours): Listening => {
  const { plan, owner } = engine.options
  let seen = engine.loaded
  const keep = (why: string): Effect.Effect<void, never, Notices> => Notices.warn(`${why} The hooks stay as they were.`)
  return listen(engine, "agent/pre-step", ({ step }, session) =>
    Effect.gen(function* () {
      if (step !== 1 || session !== owner) return
      const next = yield* load(plan, owner.workspace, neighbours)
      if (sameTexts(next, seen) && next.refused.length === seen.refused.length) return
      seen = next
      const lost = next.refused.filter((file) => engine.loaded.applied.some((had) => had.file === file))
      yield* lost.length === 0
        ? engine.adopt(next)
        : keep(`${lost.join(", ")} changed, and is broken or not trusted now.`)
    }).pipe(Effect.catchTag("ConfigError", ({ message }) => keep(message)))
  )
}

const start = (
  name: string,
  plan: Plan,
  others: ReadonlyArray<Engine>,
  neighbours: Neighbours
): Attaching<ConfigError> =>
  Effect.gen(function* () {
    const owner = yield* Session
    const loaded = yield* load(plan, owner.workspace, neighbours)
    const files =
      others[0]?.options.files ?? (yield* Scope.extend(SessionFiles.make(owner, (yield* Settings).home), owner.scope))
    const scope = yield* Effect.scope
    const processes = yield* Scope.fork(scope, ExecutionStrategy.parallel)
    const engine = new Engine({ name, plan, owner, files, registry: yield* Registry, scope, processes }, loaded)
    yield* engine.adopt(
      loaded,
      others.flatMap((other) => other.loaded.warnings)
    )
    yield* listen(engine, "hooks/engines", () => Effect.succeed(engine))
    if (loaded.texts.size > 0) yield* reloadEachTurn(engine, neighbours)
    yield* Effect.forEach([...sessionListeners, ...turnListeners, ...toolListeners], (register) => register(engine))
  })

/** Loads a plan's hooks for the current session. A subagent has its parent's already. */
export const attach = (name: string, plan: Plan): Attaching<ConfigError> =>
  Effect.gen(function* () {
    const session = yield* Session
    if (session.parent !== undefined) return
    const others = yield* session.emit("hooks/engines", {})
    // While the session changes its preset, the old one's engines still answer, and are about to go.
    const scope = yield* Effect.scope
    const staying = others.filter(
      ({ options }) => options.scope === scope || options.registry.origin.preset === undefined
    )
    yield* start(name, plan, others, neighboursOf(staying))
  })

/** Loads the hooks in a skill's frontmatter, once. They last until the session ends. */
export const attachSkill = ({ path: file }: PointInput<"skill/invoked">, hooks: unknown): Attaching<ConfigError> =>
  Effect.gen(function* () {
    const session = yield* Session
    const others = yield* session.emit("hooks/engines", {})
    const neighbours = neighboursOf(others)
    if (neighbours.taken.some((had) => had.file === file)) return
    const { pluginDirs } = yield* Settings
    const root = pluginDirs.find((folder) => file.startsWith(folder + path.sep)) ?? path.dirname(file)
    const source = { kind: "skill", root, env: { CLAUDE_PLUGIN_ROOT: root } } as const
    const given = [{ dialect: "claude-code", source, file, hooks: { hooks } } as const]
    // They are not in the log, so a server must not unload the session.
    yield* session.hold
    yield* start("hooks-skills", { usual: [], plugins: [], given }, others, neighbours)
  })
