import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Option from "effect/Option"
import { noUsage } from "../../../services/Message.js"
import type { TurnError, TurnResult } from "../../../services/Session.js"
import type { AbortCause, TurnEndReason } from "../../../services/SessionEvent.js"
import { describeCause } from "../../shared/text/describeError.js"
import { emit } from "../emit.js"
import { closeOpenStep } from "../log/closeOpenWork.js"
import type { ActiveTurn, SessionRuntime } from "../SessionRuntime.js"
import type { InboxEntry } from "./Inbox.js"
import { runSteps } from "./steps.js"

interface Running {
  readonly first: InboxEntry | undefined
  readonly ended: Deferred.Deferred<void>
  steps?: Fiber.RuntimeFiber<TurnEndReason, TurnError>
  abort?: AbortCause
}

const neverRan: TurnResult = { text: "", stopReason: "aborted", steps: 0, usage: noUsage }

const resultOf = ({ text, steps, usage }: ActiveTurn, reason: TurnEndReason): TurnResult => ({
  text,
  steps,
  usage,
  stopReason: reason.kind === "error" || reason.kind === "interrupted" ? "aborted" : reason.kind,
  ...(reason.kind === "blocked" && { stopMessage: reason.message })
})

/**
 * Runs a session's turns, one at a time. The driver fiber is never interrupted, so every turn is closed in the log;
 * cancelling interrupts the fiber that runs the steps.
 */
export class Turns {
  #idle: Deferred.Deferred<void> | undefined
  #running: Running | undefined
  #stopped = false

  constructor(private readonly runtime: SessionRuntime) {}

  get busy(): boolean {
    return this.#idle !== undefined
  }

  /** Unlike `busy`, false as soon as the last turn's caller can have its result. */
  get running(): boolean {
    return this.#running !== undefined || (this.busy && this.runtime.inbox.wakes)
  }

  get aborting(): boolean {
    return this.#running?.abort !== undefined
  }

  awaitIdle(): Effect.Effect<void> {
    return Effect.suspend(() => (this.#idle === undefined ? Effect.void : Deferred.await(this.#idle)))
  }

  /** Starts the driver if a message calls for a turn and none is running. */
  wake(): Effect.Effect<void> {
    const start = Effect.suspend(() => {
      if (this.busy || this.#stopped || !this.runtime.inbox.wakes) return Effect.void
      const idle = (this.#idle = Deferred.unsafeMake<void>(FiberId.none))
      const driver = Effect.mapInputContext(this.#drive(idle), (_: Context.Context<never>) => Context.empty())
      return Effect.asVoid(Effect.forkDaemon(Effect.interruptible(driver)))
    })
    return Effect.uninterruptible(start)
  }

  #drive(idle: Deferred.Deferred<void>): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (!this.#stopped && this.runtime.inbox.wakes) return Effect.flatMap(this.#runTurn(), () => this.#drive(idle))
      this.#idle = undefined
      return Effect.asVoid(Deferred.done(idle, Exit.void))
    })
  }

  #runTurn(): Effect.Effect<void> {
    const { runtime } = this
    const { log } = runtime
    const first = runtime.inbox.nextTurn
    const running: Running = { first, ended: Deferred.unsafeMake(FiberId.none) }
    const turn: ActiveTurn = {
      number: log.state.turn + 1,
      steps: 0,
      usage: noUsage,
      text: "",
      stop: undefined,
      finished: new Map(),
      over: Deferred.unsafeMake(FiberId.none)
    }
    this.#running = running
    runtime.turn = turn
    log.append("turn/start", { turn: turn.number })

    return Effect.gen(this, function* () {
      running.steps = yield* Effect.fork(runSteps(runtime, turn, first))
      const exit = yield* running.abort === undefined ? Fiber.await(running.steps) : Fiber.interrupt(running.steps)
      return yield* this.#finish(turn, running, exit)
    }).pipe(
      Effect.withSpan("bridle.turn", {
        parent: first?.span,
        attributes: { "bridle.session": log.header.id, "bridle.turn": turn.number },
        captureStackTrace: false
      }),
      Effect.exit,
      Effect.map((result) => {
        this.#running = undefined
        Deferred.unsafeDone(running.ended, Effect.void)
        if (first?.result) Deferred.unsafeDone(first.result, result)
      })
    )
  }

  #finish(
    turn: ActiveTurn,
    { first, abort }: Running,
    exit: Exit.Exit<TurnEndReason, TurnError>
  ): Effect.Effect<TurnResult, TurnError> {
    const { runtime } = this
    const { log, inbox } = runtime
    const failure = Exit.isFailure(exit) && !Cause.isInterruptedOnly(exit.cause) ? exit.cause : undefined
    const reason: TurnEndReason = Exit.isSuccess(exit)
      ? exit.value
      : failure
        ? { kind: "error", message: describeCause(failure) }
        : { kind: "aborted", cause: abort ?? "user" }

    runtime.turn = undefined
    closeOpenStep(log, turn.finished)
    Deferred.unsafeDone(turn.over, Effect.void)
    if (first !== undefined && !this.#stopped) inbox.remove([first])
    // Otherwise a listener that always steers would start turn after turn, past every limit.
    if (reason.kind !== "completed") for (const entry of inbox.nextStep) entry.wakes = false

    const error = failure && Option.getOrUndefined(Cause.failureOption(failure))
    return emit(runtime, "agent/turn-end", { turn: turn.number, text: turn.text, reason, error }).pipe(
      Effect.flatMap(() => {
        log.append("turn/end", { turn: turn.number, reason })
        return failure ? Effect.zipRight(Effect.ignore(log.flush()), Effect.failCause(failure)) : log.flush()
      }),
      Effect.as(resultOf(turn, reason))
    )
  }

  /** Takes messages that have not had their turn out of the inbox, and tells whoever waits for them. */
  #drop(entries: ReadonlyArray<InboxEntry>): void {
    const waiting = entries.filter((entry) => entry !== this.#running?.first)
    this.runtime.inbox.remove(waiting)
    for (const { result } of waiting) if (result) Deferred.unsafeDone(result, Effect.succeed(neverRan))
  }

  #abort(cause: AbortCause): Effect.Effect<void> {
    const running = this.#running
    if (running === undefined) return Effect.void
    running.abort ??= cause
    running.steps?.unsafeInterruptAsFork(FiberId.none)
    return Deferred.await(running.ended)
  }

  cancel(cause: AbortCause, keepInbox: boolean): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (!keepInbox)
        this.#drop(this.runtime.inbox.entries.filter(({ wakes, target }) => wakes || target === "next-turn"))
      return this.#abort(cause)
    })
  }

  /** The caller of `prompt` has stopped waiting. */
  withdraw(entry: InboxEntry): Effect.Effect<void> {
    return Effect.suspend(() =>
      this.#running?.first === entry ? this.#abort("user") : Effect.sync(() => this.#drop([entry]))
    )
  }

  /** For good. Durable messages stay in the log for whoever resumes it. */
  stop(cause: AbortCause): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#stopped = true
      this.#drop(this.runtime.inbox.entries.filter(({ durable }) => !durable))
      return Effect.zipRight(this.#abort(cause), this.awaitIdle())
    })
  }
}
