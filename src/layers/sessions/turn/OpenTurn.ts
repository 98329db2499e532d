import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Option from "effect/Option"
import { noUsage } from "../../../services/Message.js"
import { isDurable, outlastsProcess, type Pending } from "../../../services/Pending.js"
import type { TurnError, TurnResult } from "../../../services/Session.js"
import { type AbortCause, is, type TurnEndReason } from "../../../services/SessionEvent.js"
import { logToStderr } from "../../shared/effect/logToStderr.js"
import { withinSpan } from "../../shared/effect/within.js"
import { describeCause } from "../../shared/text/describeError.js"
import { emit } from "../emit.js"
import { closeOpenStep, closeRunningWork } from "../log/closeOpenWork.js"
import { resultOf, turnAround, type TurnProgress } from "../../shared/log/lookBack.js"
import { allCallsWait } from "../pipeline/runCalls.js"
import type { ActiveTurn, SessionRuntime } from "../SessionRuntime.js"
import { recordTurn, turnAttributes } from "../telemetry.js"
import type { AwaitingCaller, InboxEntry } from "./MessageQueues.js"
import { actAs, fromLogged, type Prompter, toLogged } from "./Prompter.js"
import { runSteps } from "./steps.js"

type StepsExit = Exit.Exit<TurnEndReason, TurnError>

/** One turn, from `turn/start` to `turn/end`. It pauses to wait for a person. Each run between pauses is a stretch. */
export class OpenTurn {
  readonly callers: Array<AwaitingCaller>
  readonly ended: Deferred.Deferred<void> = Deferred.unsafeMake(FiberId.none)
  readonly #turn: ActiveTurn
  abortCause: AbortCause | undefined
  #shuttingDown = false
  #steps: Fiber.RuntimeFiber<TurnEndReason, TurnError> | undefined
  /** The answers known at the last pause. Until a new answer arrives, running the turn again would make no progress. */
  #pausedWith: Pending["answered"] | undefined

  private constructor(
    private readonly runtime: SessionRuntime,
    readonly first: InboxEntry | undefined,
    readonly prompter: Prompter,
    { steps, usage, text, stop }: TurnProgress
  ) {
    this.callers = first?.callers ?? []
    if (first !== undefined) first.callers = undefined
    const number = runtime.log.state.turn
    this.#turn = runtime.turn = { number, steps, usage, text, stop, finished: new Map(), paused: false }
  }

  static begin(runtime: SessionRuntime): OpenTurn {
    const { log, inbox } = runtime
    const first = inbox.nextTurn
    const prompter = (first ?? inbox.nextStep.find(({ wakes }) => wakes))?.prompter ?? fromLogged()
    // A turn started by a notice, such as a background job's end, inherits `promised` from the turn before it.
    const promised = first
      ? first.promised
      : inbox.nextStep.some((entry) => entry.promised) ||
        (runtime.host.desk !== undefined && log.events.findLast(is("turn/start"))?.data.promised)
    log.append("turn/start", { turn: log.state.turn + 1, ...toLogged(prompter), ...(promised && { promised }) })
    return new OpenTurn(runtime, first, prompter, { steps: 0, usage: noUsage, text: "", stop: undefined })
  }

  static restored(runtime: SessionRuntime): OpenTurn {
    const { events } = runtime.log
    const prompter = fromLogged(events.findLast(is("turn/start"))?.data.services)
    const restored = new OpenTurn(runtime, undefined, prompter, turnAround(events))
    restored.#turn.paused = true
    return restored
  }

  /** Whether the turn can make progress: a new answer has come, or no request holds it up. */
  get canGoOn(): boolean {
    const { answered, requests } = this.runtime.log.state.pending
    return (answered.length > 0 && answered !== this.#pausedWith) || !requests.some(isDurable)
  }

  /** The session is closing, and this turn goes on in a later process. */
  get isLeftOpen(): boolean {
    return this.#shuttingDown && outlastsProcess(this.runtime.log.state.pending)
  }

  /** What its callers get while it waits. */
  get blocked(): TurnResult {
    const waiting = this.runtime.log.state.pending.requests.filter(isDurable).map((open) => open.waiting)
    return { ...resultOf(this.#turn, { kind: "blocked", message: "It waits for a person's answer." }), waiting }
  }

  pauseIfWaiting(): void {
    if (this.#turn.paused || this.#steps === undefined || !allCallsWait(this.runtime, this.#turn)) return
    this.#turn.paused = true
    this.#pausedWith = this.runtime.log.state.pending.answered
    this.#steps.unsafeInterruptAsFork(FiberId.none)
  }

  abort(cause: AbortCause): void {
    this.abortCause ??= cause
    this.#steps?.unsafeInterruptAsFork(FiberId.none)
  }

  shutDown(cause: AbortCause): void {
    this.#shuttingDown = this.abortCause === undefined
    if (this.isLeftOpen) this.#turn.paused = true
    this.abort(cause)
  }

  /**
   * Runs the turn until it pauses or ends, leaving the prompter's FiberRefs on this fiber. `onEnd` is called before any
   * caller learns of the end.
   */
  run(onEnd: () => void): Effect.Effect<void> {
    const { runtime } = this
    const { log, host } = runtime
    const turn = this.#turn
    // Anyone may have woken a paused turn, so it must not keep their async context.
    const asPrompter = actAs(this.prompter, host.refs, host.requireOwner || turn.paused)
    const startedAt = host.clock.unsafeCurrentTimeMillis()
    log.batching = true
    turn.paused = false

    const stretch = Effect.fork(runtime.withServices(runSteps(runtime, turn, this.first))).pipe(
      Effect.flatMap((steps) => {
        this.#steps = steps
        return this.abortCause === undefined ? Fiber.await(steps) : Fiber.interrupt(steps)
      }),
      Effect.flatMap((exit): Effect.Effect<TurnResult | undefined, TurnError> => {
        this.#steps = turn.group = undefined
        const waits = this.isLeftOpen || (turn.paused && this.abortCause === undefined && Exit.isInterrupted(exit))
        return waits ? this.#pause() : this.#finish(exit)
      })
    )
    const traced = withinSpan(
      "bridle.turn",
      { attributes: turnAttributes(log), parent: this.prompter.span },
      Effect.tapErrorCause(stretch, (cause) => this.#report(cause)),
      (exit, span) => recordTurn(span, exit, host.clock.unsafeCurrentTimeMillis() - startedAt)
    )
    const tell = (result: Exit.Exit<TurnResult, TurnError> | undefined): void => {
      log.batching = false
      if (result === undefined) return
      onEnd()
      Deferred.unsafeDone(this.ended, Effect.void)
      for (const caller of this.callers) Deferred.unsafeDone(caller, result)
    }
    return Effect.zipRight(
      asPrompter,
      Effect.matchCause(traced, {
        onSuccess: (result) => tell(result && Exit.succeed(result)),
        onFailure: (cause) => tell(Exit.failCause(cause))
      })
    )
  }

  /** Writes a failure to the host's log: always on a server, and elsewhere only if no caller is waiting to get it. */
  #report(cause: Cause.Cause<TurnError>): Effect.Effect<void> {
    const { host, log } = this.runtime
    if (host.desk === undefined && this.callers.length > 0) return Effect.void
    const { id: session, owner } = log.header
    const fields = {
      session,
      ...(owner !== undefined && { owner }),
      turn: this.#turn.number,
      reason: describeCause(cause)
    }
    const logged = Effect.logError("turn failed", Cause.isDie(cause) ? cause : Cause.empty)
    return logToStderr(Effect.annotateLogs(logged, fields))
  }

  /**
   * Logs all that is needed to resume the turn, perhaps in another process. If storing fails, the next write reports
   * it.
   */
  #pause(): Effect.Effect<undefined> {
    const { log, inbox, requests, interruption } = this.runtime
    const { finished, stop } = this.#turn
    closeRunningWork(log, interruption ?? "error", finished)
    finished.clear()
    requests.release()
    if (stop !== undefined) log.append("turn/stopping", { message: stop.message })
    inbox.store()
    return Effect.as(Effect.ignore(log.flush()), undefined)
  }

  #finish(exit: StepsExit): Effect.Effect<TurnResult, TurnError> {
    const { runtime, first } = this
    const { log, inbox } = runtime
    const turn = this.#turn
    const failure = Exit.isFailure(exit) && !Cause.isInterruptedOnly(exit.cause) ? exit.cause : undefined
    const error = failure && Option.getOrUndefined(Cause.failureOption(failure))
    const outage = log.state.pending.owed && error?._tag === "StoreError" && error.reason === "unavailable"
    const reason: TurnEndReason = Exit.isSuccess(exit)
      ? exit.value
      : failure
        ? { kind: "error", message: describeCause(failure), ...(outage && { outage }) }
        : { kind: "aborted", cause: this.abortCause ?? "user" }

    runtime.turn = undefined
    closeOpenStep(log, runtime.interruption ?? "error", turn.finished)
    runtime.requests.release()
    if (first !== undefined && !(this.#shuttingDown && first.durable)) {
      inbox.remove([first], [], reason.kind === "aborted" && !this.#shuttingDown ? "cancelled" : undefined)
    }
    // After a turn that did not complete, steering starts no new one. A listener could otherwise loop past every limit.
    if (reason.kind !== "completed") for (const entry of inbox.nextStep) entry.wakes = false

    return emit(runtime, "agent/turn-end", { turn: turn.number, text: turn.text, reason, error }).pipe(
      Effect.flatMap(() => {
        log.append("turn/end", { turn: turn.number, reason })
        return failure ? Effect.zipRight(Effect.ignore(log.flush()), Effect.failCause(failure)) : log.flush()
      }),
      Effect.as(resultOf(turn, reason))
    )
  }
}
