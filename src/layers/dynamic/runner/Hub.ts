import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as PubSub from "effect/PubSub"
import type * as Scope from "effect/Scope"
import type { Change, RunRequest } from "../../../services/DynamicPlugin.js"
import type { ConsoleOptions } from "../../../services/DynamicRunner.js"
import type { Limits } from "../../../services/Limits.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { Engine } from "./Engine.js"

type Counter = "plugin" | "pkg" | "run" | "approval"

/** What the dynamic plugins of all one host's sessions share. */
export class Hub {
  /** The sessions whose dynamic plugins are open. */
  readonly sessions = new Set<SessionHandle>()
  /** Run when the last console closes. Each cancels a pending run that needs a console. */
  readonly onLastConsole = new Set<Effect.Effect<void>>()
  readonly #consoles = new Set<{ readonly patience: Duration.Duration }>()
  readonly #counters: Record<Counter, number> = { plugin: 0, pkg: 0, run: 0, approval: 0 }

  constructor(
    readonly engine: Engine,
    readonly limits: Limits,
    readonly changes: PubSub.PubSub<Change>
  ) {}

  /** The requests to run a plugin that wait for a person, oldest first. */
  get requests(): Array<RunRequest> {
    return [...this.sessions]
      .flatMap(({ requests }) => requests.waiting.filter((waiting) => waiting.kind === "run"))
      .sort((a, b) => a.askedAt - b.askedAt)
      .map(({ request }) => request)
  }

  mint(counter: Counter, prefix: string = counter): string {
    return `${prefix}-${++this.#counters[counter]}`
  }

  /** Keeps an id from an earlier process, which is still in a session's history, from being given out again. */
  skip(counter: Counter, id: string): void {
    this.#counters[counter] = Math.max(this.#counters[counter], Number(/\d+$/.exec(id)?.[0] ?? 0))
  }

  /** How long the newest console gives a run that needs it. Undefined if there is no console. */
  get patience(): Duration.Duration | undefined {
    return [...this.#consoles].at(-1)?.patience
  }

  attachConsole({ patience = "10 minutes" }: ConsoleOptions = {}): Effect.Effect<void, never, Scope.Scope> {
    const console = { patience: Duration.decode(patience) }
    return Effect.acquireRelease(
      Effect.sync(() => void this.#consoles.add(console)),
      () =>
        Effect.suspend(() => {
          this.#consoles.delete(console)
          return this.#consoles.size > 0 ? Effect.void : Effect.all([...this.onLastConsole], { discard: true })
        })
    )
  }
}
