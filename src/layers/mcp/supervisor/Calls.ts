import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { ElicitationAnswer } from "../../../services/ExtensionPoints.js"
import { type Elicit, type Elicitation, McpError } from "../../../services/McpConnector.js"
import type { McpCaller, McpPolicy } from "../../../services/McpSupervisor.js"

interface Call {
  readonly caller: McpCaller | undefined
  readonly ended: Deferred.Deferred<void>
  /** When the server last gave a sign of working on it. */
  heardAt: number
  /** The server's questions that a person has yet to answer. */
  asking: number
}

const declined: ElicitationAnswer = { action: "decline" }

const allEnded = (calls: ReadonlyArray<Call>): Effect.Effect<void> =>
  Effect.forEach(calls, ({ ended }) => Deferred.await(ended), { discard: true })

const timedOut = (message: string): McpError => new McpError({ reason: "timeout", message })

/** The requests in flight on one connection: their deadlines, and whose a question from the server is. */
export class Calls {
  readonly #running = new Set<Call>()
  /** Sessions that gave up on a call, each with the time until which the server may still be working on it. */
  readonly #abandoned = new Map<string | undefined, number>()

  constructor(private readonly policy: Pick<McpPolicy, "callTimeout" | "maxCallTime">) {}

  get count(): number {
    return this.#running.size
  }

  /** Waits for the requests that are in flight now. */
  readonly drained: Effect.Effect<void> = Effect.suspend(() => allEnded([...this.#running]))

  run<A>(
    send: (onProgress: () => void, elicit: Elicit) => Effect.Effect<A, McpError>,
    caller: McpCaller | undefined
  ): Effect.Effect<A, McpError> {
    const { callTimeout, maxCallTime } = this.policy
    return Effect.clockWith((clock) => {
      const now = (): number => clock.unsafeCurrentTimeMillis()
      const abandon = Effect.sync(() => this.#abandoned.set(caller?.sessionId, now() + Duration.toMillis(callTimeout)))
      return Effect.acquireUseRelease(
        Effect.map(Deferred.make<void>(), (ended) => {
          const call = { caller, ended, heardAt: now(), asking: 0 }
          this.#running.add(call)
          return call
        }),
        (call) =>
          send(
            () => void (call.heardAt = now()),
            (request) => this.#ask([call], request)
          ).pipe(
            Effect.onInterrupt(() => abandon),
            Effect.raceFirst(this.#silence(call)),
            Effect.timeoutFail({
              duration: maxCallTime,
              onTimeout: () => timedOut(`It did not finish in ${Duration.format(maxCallTime)} (maxToolCallMs).`)
            })
          ),
        (call) => {
          this.#running.delete(call)
          for (const [session, until] of this.#abandoned) if (until <= now()) this.#abandoned.delete(session)
          return Deferred.succeed(call.ended, undefined)
        }
      )
    })
  }

  #silence(call: Call): Effect.Effect<never, McpError> {
    const limit = Duration.toMillis(this.policy.callTimeout)
    return Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const left = call.asking > 0 ? limit : call.heardAt + limit - now
      return left > 0
        ? Effect.flatMap(Effect.sleep(left), () => this.#silence(call))
        : timedOut(`It gave no answer or progress for ${Duration.format(limit)} (toolCallTimeoutMs).`)
    })
  }

  /** The calls' idle limits stand still while a person is asked, and the form is withdrawn if they all end. */
  #ask(calls: ReadonlyArray<Call>, request: Elicitation): Effect.Effect<ElicitationAnswer> {
    const ask = calls[0]?.caller?.elicit
    if (ask === undefined) return Effect.succeed(declined)
    const count = (change: number): Effect.Effect<void> =>
      Effect.map(Clock.currentTimeMillis, (time) => {
        for (const call of calls) Object.assign(call, { asking: call.asking + change, heardAt: time })
      })
    return Effect.acquireUseRelease(
      count(1),
      () => Effect.raceFirst(ask(request), Effect.as(allEnded(calls), { action: "cancel" } as const)),
      () => count(-1)
    )
  }

  /** Handles a form that names no call. It is declined unless every call that it may belong to is from one session. */
  readonly elicit = (request: Elicitation): Effect.Effect<ElicitationAnswer> =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const calls = [...this.#running]
      const callers = new Map(calls.map(({ caller }) => [caller?.sessionId, caller]))
      const lingering = [...this.#abandoned].filter(([, until]) => until > now).map(([session]) => session)
      if (new Set([...callers.keys(), ...lingering]).size === 1) return this.#ask(calls, request)
      return Effect.as(
        Effect.forEach(callers.values(), (caller) => caller?.onUnclearForm ?? Effect.void),
        declined
      )
    })
}
