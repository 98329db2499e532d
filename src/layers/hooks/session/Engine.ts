import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { pluginMessage, type UserMessage } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import type { RegistryService } from "../../../services/Registry.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { Loaded, Plan } from "../config/load.js"
import { type HookOutcome, type Occurrence, rootOf } from "../protocol.js"
import { Dispatcher, type Needs } from "./Dispatcher.js"
import { exportedBy } from "./envFiles.js"
import type { Launch } from "./runHook.js"
import type { SessionFiles } from "./SessionFiles.js"

/** What the listeners remember of one session. A subagent has its own. */
export interface SessionState {
  /** Context that waits for the next request, and causes none. */
  readonly pending: Array<UserMessage>
  /** A hook said stop while no turn was running. The next one ends before its first request. */
  halt: string | undefined
  /** A Stop hook has kept this turn going. */
  stopActive: boolean
  /** How often since the last tool call. */
  idleBlocks: number
  /** What hooks answered in place of a tool, by call id. */
  readonly answers: Map<string, string>
}

export interface EngineOptions {
  /** The plugin's, for the messages that it adds. */
  readonly name: string
  readonly plan: Plan
  readonly owner: SessionHandle
  readonly registry: RegistryService
  readonly scope: Scope.Scope
  readonly processes: Scope.Scope
  readonly files: SessionFiles
}

/** One plugin's hooks in one session and its subagents. */
export class Engine {
  readonly #dispatcher: Dispatcher
  readonly #states = new WeakMap<SessionHandle, SessionState>()
  readonly #registered = new Map<"config" | "environment", Scope.CloseableScope>()

  constructor(
    readonly options: EngineOptions,
    public loaded: Loaded
  ) {
    const { plan, files, scope, processes } = options
    this.#dispatcher = new Dispatcher({
      ...plan,
      files,
      scope,
      processes,
      onLate: (...late) => this.#deliverLate(...late)
    })
  }

  stateOf(session: SessionHandle): SessionState {
    const state = this.#states.get(session) ?? {
      pending: [],
      halt: undefined,
      stopActive: false,
      idleBlocks: 0,
      answers: new Map()
    }
    this.#states.set(session, state)
    return state
  }

  /** Runs the hooks and applies what means the same on every event. The rest is the listener's. */
  fire(session: SessionHandle, occurrence: Occurrence): Effect.Effect<HookOutcome, never, Needs> {
    if (this.loaded.hooks.length === 0) return Effect.succeed({})
    return Effect.tap(this.#dispatcher.fire(session, occurrence), ({ title, stop, reloadSkills }) =>
      Effect.all([
        title ? Effect.ignore(session.setTitle(title)) : Effect.void,
        stop === undefined ? Effect.void : session.stopTurn(stop),
        reloadSkills ? session.emit("skill/reload", {}) : Effect.void
      ])
    )
  }

  listensFor(event: string): boolean {
    return this.loaded.hooks.some((hook) => hook.event === event)
  }

  messagesOf({ context = [], feedback = [] }: HookOutcome): Array<UserMessage> {
    return [...feedback, ...context].map((text) => pluginMessage(this.options.name, text))
  }

  /** Puts a config into effect, and reports the warnings that the one before did not have. */
  adopt(loaded: Loaded, known: ReadonlyArray<string> = this.loaded.warnings): Effect.Effect<void, never, Notices> {
    const { registry, owner } = this.options
    const { hooks, rules, texts } = loaded
    const ofKind = (kind: "ask" | "deny"): Array<string> =>
      rules.flatMap((one) => (one.kind === kind ? [one.rule] : []))
    const files = [...texts].flatMap(([file, text]) => (text === undefined ? [] : [file]))
    // Protecting a plugin that is being worked on would make the whole workspace read-only.
    const roots = hooks
      .flatMap(({ source }) => source.root ?? [])
      .filter((root) => !`${owner.workspace}/`.startsWith(`${root}/`))
    const isClaudeCode = hooks.some(({ dialect }) => dialect.name === "claude-code")
    const registrations = Effect.all([
      rules.length === 0 ? Effect.void : Effect.orDie(registry.rules({ ask: ofKind("ask"), deny: ofKind("deny") })),
      registry.sandboxPaths({ protect: [...new Set([...files, ...roots])] }),
      isClaudeCode ? registry.shellEnv({ CLAUDE_CODE_SESSION_ID: rootOf(owner).id }) : Effect.void
    ])
    return Effect.gen(this, function* () {
      yield* this.#replace("config", registrations)
      this.loaded = loaded
      this.#dispatcher.hooks = hooks
      for (const warning of loaded.warnings) if (!known.includes(warning)) yield* Notices.warn(warning)
    })
  }

  /** Gives the model's commands what hooks have written to `CLAUDE_ENV_FILE`. */
  applyEnvFiles(): Effect.Effect<void, never, Needs> {
    const { files, owner, registry } = this.options
    return Effect.gen(this, function* () {
      const written = this.listensFor("SessionStart") ? yield* files.envFiles : []
      if (written.length === 0) return
      yield* this.#replace("environment", registry.shellEnv(yield* exportedBy(written, owner.workspace)))
    })
  }

  /** The new registrations are made before the old ones go, so that no call slips between. */
  #replace(kind: "config" | "environment", register: Effect.Effect<unknown, never, Scope.Scope>): Effect.Effect<void> {
    return Effect.uninterruptible(
      Effect.gen(this, function* () {
        const scope = yield* Scope.fork(this.options.scope, ExecutionStrategy.sequential)
        yield* Scope.extend(register, scope)
        const previous = this.#registered.get(kind)
        this.#registered.set(kind, scope)
        if (previous !== undefined) yield* Scope.close(previous, Exit.void)
      })
    )
  }

  #deliverLate(
    { session, hook }: Launch,
    texts: ReadonlyArray<string>,
    wakes: boolean
  ): Effect.Effect<void, never, Needs> {
    const messages = this.messagesOf({ context: texts })
    if (wakes) {
      const awake = session.status === "closed" ? rootOf(session) : session
      return Effect.forEach(messages, (message) => Effect.ignore(awake.steer(message)), { discard: true })
    }
    this.stateOf(session).pending.push(...messages)
    return hook.event === "SessionStart" ? this.applyEnvFiles() : Effect.void
  }
}
