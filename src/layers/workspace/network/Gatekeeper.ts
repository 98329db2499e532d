import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import type { AskToReach } from "../../../services/Shell.js"
import { bracketed, chooseRoute, listedAddresses, type Route } from "../../shared/network/addresses.js"
import { formatEndpoint, isListed } from "../../shared/network/allowList.js"
import { oneLine } from "../../shared/text/clip.js"
import { addressesOf, type Dialer } from "./dial.js"
import type { ProxyGate, ProxyTarget } from "./proxy.js"

/** Limits for each command, so that a program that tries many hosts cannot flood the person or the model. */
const most = { questions: 5, refusals: 10 }

/** Judges the connections of one session's commands. They share a proxy, so it cannot tell which command made one. */
export class Gatekeeper implements ProxyGate {
  /** The session's allow-list as of its latest command, so that a narrowed list applies to older jobs too. */
  list: ReadonlyArray<string> = []
  /** For each running call, its function that asks the person about a host. The latest is last. */
  readonly #askers: Array<(target: string) => Promise<boolean>> = []
  /** For each running command, the refusal messages by target. */
  readonly #watchers = new Set<Map<string, string>>()

  constructor(public dialer: Dialer) {}

  async admit(target: ProxyTarget): Promise<Route | string> {
    const name = formatEndpoint(target)
    const { list, dialer } = this
    const wasListed = isListed(list, target)
    if (!wasListed) {
      // Record the refusal first, since the command may end before the answer. No DNS lookup yet: it would leak the
      // name.
      const line = this.#refuse(name, `${name} is not on this session's allow-list.`, name)
      if (!(await this.#askers.at(-1)?.(name))) return line
      for (const watcher of this.#watchers) watcher.delete(name)
    }
    const opened = listedAddresses(wasListed ? list : [...list, name], target.port)
    const route = chooseRoute(await addressesOf(dialer, target.host), opened)
    if (!("refused" in route)) return route
    const why = `${target.host} is at ${route.refused}, a private address that is not on this session's allow-list.`
    return this.#refuse(name, why, `${bracketed(route.refused)}:${target.port}`)
  }

  unreachable(target: ProxyTarget, cause: string): void {
    const name = formatEndpoint(target)
    this.#note(name, `${name} is allowed, but the proxy could not reach it: ${oneLine(cause, 200)}`)
  }

  #refuse(name: string, why: string, entry: string): string {
    return this.#note(name, `${why} The person can add it with --allow-domain ${entry}.`)
  }

  #note(name: string, line: string): string {
    for (const watcher of this.#watchers) if (watcher.size < most.refusals) watcher.set(name, line)
    return line
  }

  /** Gives a function that takes the refusals since it was last called. */
  watch(): Effect.Effect<() => Array<string>, never, Scope.Scope> {
    const watcher = new Map<string, string>()
    const take = (): Array<string> => {
      const lines = [...watcher.values()]
      watcher.clear()
      return lines
    }
    return Effect.acquireRelease(
      Effect.sync(() => (this.#watchers.add(watcher), take)),
      () => Effect.sync(() => this.#watchers.delete(watcher))
    )
  }

  /** Until the scope closes, a connection to another host waits while `ask` is asked, once for each host. */
  attend(ask: AskToReach): Effect.Effect<void, never, Scope.Scope> {
    return Effect.gen(this, function* () {
      const run = yield* FiberSet.makeRuntimePromise()
      const oneAtATime = (yield* Effect.makeSemaphore(1)).withPermits(1)
      const answers = new Map<string, Promise<boolean>>()
      const put = (target: string): Effect.Effect<boolean> =>
        Effect.map(oneAtATime(ask(target)), (answer) => {
          if (answer === "session") this.list = [...this.list, target]
          return answer !== "refused"
        })
      const asker = async (target: string): Promise<boolean> => {
        if (!answers.has(target) && answers.size < most.questions)
          answers.set(
            target,
            run(put(target)).catch(() => false)
          )
        return answers.get(target) ?? false
      }
      yield* Effect.acquireRelease(
        Effect.sync(() => this.#askers.push(asker)),
        () => Effect.sync(() => this.#askers.splice(this.#askers.indexOf(asker), 1))
      )
    })
  }
}
