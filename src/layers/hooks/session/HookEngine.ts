import * as Effect from "effect/Effect"
import { pluginMessage, type UserMessage } from "../../../services/Message.js"
import { rebuilt } from "../../../services/Registry.js"
import type { SessionHandle } from "../../../services/Session.js"
import { type HookOutcome, type Occurrence, rootOf } from "../protocol.js"
import { Dispatcher, type Needs } from "./Dispatcher.js"
import { exportedBy } from "./envFiles.js"
import type { HookSet } from "./HookSet.js"
import { withHomeNames } from "./mcpNames.js"
import { LatestRegistrations } from "./LatestRegistrations.js"
import type { HookLaunch } from "./runHook.js"
import type { SessionFiles } from "./SessionFiles.js"

/** What the listeners remember of one session. A subagent has its own. */
export interface HookSessionState {
  /** Context to add to the next request. It does not cause a request by itself. */
  readonly pending: Array<UserMessage>
  /** A hook said stop while no turn was running. The next one ends before its first request. */
  halt: string | undefined
  /** A Stop hook has kept this turn going. */
  stopActive: boolean
  /** How many times a Stop hook has kept the turn going since the last tool call. */
  idleBlocks: number
  /** What hooks answered in place of a tool, by call id. */
  readonly answers: Map<string, string>
}

const isWithin = (session: SessionHandle, owner: SessionHandle): boolean =>
  session === owner || (session.parent !== undefined && isWithin(session.parent, owner))

/** All the hooks of one session and its subagents, whichever rows and skills they come from. */
export class HookEngine {
  /** In the order that they were loaded. */
  readonly sets = new Set<HookSet>()
  readonly #dispatcher: Dispatcher
  readonly #states = new WeakMap<SessionHandle, HookSessionState>()
  readonly #environment: LatestRegistrations

  constructor(
    readonly owner: SessionHandle,
    readonly files: SessionFiles
  ) {
    this.#dispatcher = new Dispatcher(files, (...late) => this.#deliverLate(...late))
    this.#environment = new LatestRegistrations(owner.scope)
  }

  /** The hook sets of this session and of its ancestors. */
  setsOf(session: SessionHandle): Array<HookSet> {
    return [...this.sets].filter(({ options }) => isWithin(session, options.owner))
  }

  stateOf(session: SessionHandle): HookSessionState {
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

  /**
   * Runs the hooks, and applies the parts of the outcome that mean the same on every event. The caller applies the
   * rest.
   */
  fire(
    session: SessionHandle,
    occurrence: Occurrence,
    sets: ReadonlyArray<HookSet> = this.setsOf(session)
  ): Effect.Effect<HookOutcome, never, Needs> {
    if (sets.every(({ loaded }) => loaded.hooks.length === 0)) return Effect.succeed({})
    return withHomeNames(session, occurrence).pipe(
      Effect.flatMap((named) => this.#dispatcher.fire(sets, session, named)),
      Effect.tap(({ title, stop, reloadSkills }) =>
        Effect.all([
          title ? Effect.ignore(session.setTitle(title)) : Effect.void,
          stop === undefined ? Effect.void : session.stopTurn(stop),
          reloadSkills ? session.emit("skill/reload", {}) : Effect.void
        ])
      )
    )
  }

  listensFor(event: string): boolean {
    return [...this.sets].some(({ loaded }) => loaded.hooks.some((hook) => hook.event === event))
  }

  messagesOf({ context = [], feedback = [] }: HookOutcome): Array<UserMessage> {
    const [name = "hooks", other] = new Set([...this.sets].map(({ options }) => options.name))
    return [...feedback, ...context].map((text) => pluginMessage(other === undefined ? name : "hooks", text))
  }

  /** Gives the model's commands what hooks have written to `CLAUDE_ENV_FILE`. */
  applyEnvFiles(): Effect.Effect<void, never, Needs> {
    const { files, owner } = this
    return Effect.gen(this, function* () {
      const written = this.listensFor("SessionStart") ? yield* files.envFiles : []
      if (written.length === 0) return
      yield* this.#environment.replace(rebuilt(owner.registry.shellEnv(yield* exportedBy(written, owner.workspace))))
    })
  }

  #deliverLate(
    { session, hook }: HookLaunch,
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
