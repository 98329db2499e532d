import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import * as Queue from "effect/Queue"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import type { Limits } from "../../../services/Limits.js"
import { describeCause } from "../../shared/text/describeError.js"
import { outOfPatience, overran, tidy, tooLarge } from "./failures.js"
import {
  type GuestDelivery,
  type Failure,
  Outbox,
  quotas,
  type Reply,
  Request,
  type GuestTarget,
  type WorkerMessage
} from "./protocol.js"
import { insideListeners, Task, taskIsOver } from "./Task.js"
import type { Thread } from "./Thread.js"

export interface SandboxOwner {
  /** The guest is blocked until this ends, so it must be quick. */
  readonly answer: (request: Request, task: Task) => Effect.Effect<unknown, Failure>
  readonly logged: () => void
  /** A failure that no caller hears of. */
  readonly report: (failure: Failure) => Effect.Effect<void>
  /** The guest can run nothing more. */
  readonly broke: (failure: Failure) => Effect.Effect<void>
}

const decodeRequest = decodeOutside(Schema.parseJson(Request))
const decodeOutbox = decodeOutside(Schema.parseJson(Outbox))

export const stopped: Failure = { message: "The plugin was stopped.", code: "ABORTED" }

/** How often a waiting call is checked within one compute limit, and after how many checks it is given up. */
const looks = { perLimit: 5, atMost: 30 }

/** The conversation with one guest. It works through deliveries in order, so the oldest is the one that it is on. */
export class Sandbox {
  logs: ReadonlyArray<string> = []
  /** One member for each service call that is under way. */
  readonly serviceCalls = new Set<object>()
  readonly #ready = Deferred.unsafeMake<void, Failure>(FiberId.none)
  readonly #deliveries: Array<{ readonly task: Task; readonly done: Deferred.Deferred<void> }> = []
  readonly #calls = new Map<number, Task>()
  #lastId = 0
  #ended: Failure | undefined

  constructor(
    private readonly thread: Thread,
    private readonly limits: Limits
  ) {}

  /** Listens to the guest until the scope closes, and returns when it can be called. */
  open(owner: SandboxOwner): Effect.Effect<void, Failure, Scope.Scope> {
    const next = Effect.flatMap(Queue.take(this.thread.messages), (message) =>
      this.#ended === undefined ? this.#hear(message, owner) : Effect.void
    )
    return Effect.addFinalizer(() => Effect.sync(() => this.#end(stopped))).pipe(
      Effect.zipRight(Effect.forkScoped(Effect.interruptible(Effect.forever(next)))),
      Effect.zipRight(Deferred.await(this.#ready))
    )
  }

  invoke(target: GuestTarget, ...args: ReadonlyArray<unknown>): Effect.Effect<unknown, Failure> {
    const begin = Effect.map(FiberRef.get(insideListeners), (listeners) => {
      const id = ++this.#lastId
      const task = new Task(listeners, true)
      this.#calls.set(id, task)
      return { id, task }
    })
    return Effect.acquireUseRelease(
      begin,
      ({ id, task }) => {
        this.#send({ type: "invoke", id, target, args }, task)
        return Effect.raceFirst(Deferred.await(task.result), this.#losePatience())
      },
      ({ id, task }) =>
        Effect.sync(() => {
          this.#calls.delete(id)
          if (task.awaited) task.abandon(taskIsOver)
        })
    )
  }

  /** Ends when the guest has done all that it can for now. */
  deliver(delivery: GuestDelivery, task: Task): Effect.Effect<void> {
    return Effect.suspend(() => Deferred.await(this.#send(delivery, task)))
  }

  #send(delivery: GuestDelivery, task: Task): Deferred.Deferred<void> {
    const done = Deferred.unsafeMake<void>(FiberId.none)
    const json = JSON.stringify(delivery)
    const refusal = this.#ended ?? (json.length > quotas.messageLength ? tooLarge : undefined)
    if (refusal === undefined) {
      this.#deliveries.push({ task, done })
      this.thread.deliver(json)
      return done
    }
    if (refusal === tooLarge && delivery.type === "resume") {
      return this.#send({ type: "resume", id: delivery.id, error: refusal }, task)
    }
    task.abandon(refusal)
    Deferred.unsafeDone(done, Effect.void)
    return done
  }

  /**
   * Fails a call that waits too long, since a promise that never settles would not hit the compute limit. Time spent on
   * one slow service call, such as a command or an approval, is not counted.
   */
  #losePatience(): Effect.Effect<never, Failure> {
    return Effect.gen(this, function* () {
      const period = this.limits.dynamicComputeMs / looks.perLimit
      for (let counted = 0; counted < looks.atMost;) {
        const before = [...this.serviceCalls]
        yield* Effect.sleep(period)
        if (!before.some((call) => this.serviceCalls.has(call))) counted++
      }
      return yield* Effect.fail(outOfPatience(period * looks.atMost))
    })
  }

  #hear(message: WorkerMessage, owner: SandboxOwner): Effect.Effect<void> {
    switch (message.type) {
      case "ready":
        return Effect.asVoid(Deferred.succeed(this.#ready, undefined))
      case "request":
        return this.#answer(message.json, owner)
      case "idle":
        return Either.match(decodeOutbox(message.outbox), {
          onLeft: () => this.#break({ message: "The plugin damaged its own runtime." }, owner),
          onRight: (outbox) => this.#finish(outbox, message.overrun && overran(message.overrun, this.limits), owner)
        })
      case "broken": {
        const cause = message.overrun && overran(message.overrun, this.limits)
        return this.#break(cause ?? { message: `The plugin's runtime failed: ${message.message}` }, owner)
      }
    }
  }

  #answer(json: string, owner: SandboxOwner): Effect.Effect<void> {
    const task = this.#deliveries[0]?.task ?? new Task([], false)
    return Effect.suspend(() =>
      Either.mapLeft(decodeRequest(json), (error) => ({ message: describeParseError(error) }))
    ).pipe(
      Effect.flatMap((request) => owner.answer(request, task)),
      toReply,
      Effect.map((reply) => this.thread.reply(JSON.stringify(reply)))
    )
  }

  #finish(outbox: Outbox, overrun: Failure | undefined, owner: SandboxOwner): Effect.Effect<void> {
    const delivery = this.#deliveries.shift()
    const lines = outbox.logs.slice(-quotas.logLines).map((line) => line.slice(0, quotas.lineLength))
    this.logs = [...this.logs, ...lines].slice(-quotas.logLines)
    if (lines.length > 0) owner.logged()

    // After a limit was hit, report that limit and not the vaguer errors that it caused in the guest.
    const unheard = overrun ? (delivery?.task.awaited ? [] : [overrun]) : outbox.failures.map(tidy)
    if (overrun) delivery?.task.abandon(overrun)
    return Effect.map(Effect.forEach(unheard.slice(0, quotas.reportedFailures), owner.report), () => {
      for (const { id, value, error } of outbox.results) {
        this.#calls.get(id)?.settle(error === undefined ? Effect.succeed(value) : Effect.fail(tidy(error)))
      }
      if (delivery) Deferred.unsafeDone(delivery.done, Effect.void)
    })
  }

  /**
   * Ends a guest that cannot go on. The plugin is stopped before waiting calls fail, so their callers find it stopped.
   */
  #break(cause: Failure, owner: SandboxOwner): Effect.Effect<void> {
    const failure = (this.#ended = { ...cause, message: `${cause.message} It could not go on, and was stopped.` })
    return Effect.map(owner.broke(failure), () => this.#end(failure))
  }

  #end(failure: Failure): void {
    this.#ended ??= failure
    Deferred.unsafeDone(this.#ready, Effect.fail(this.#ended))
    for (const task of this.#calls.values()) task.abandon(this.#ended)
    for (const { done } of this.#deliveries.splice(0)) Deferred.unsafeDone(done, Effect.void)
  }
}

/** The guest is told of a defect too: it is waiting for an answer. */
export const toReply = (work: Effect.Effect<unknown, Failure>): Effect.Effect<Reply> =>
  work.pipe(
    Effect.match({
      onSuccess: (value): Reply => ({ value }),
      onFailure: ({ message, code }): Reply => ({ error: { message, code } })
    }),
    Effect.catchAllCause((cause) => Effect.succeed({ error: { message: describeCause(cause) } }))
  )
