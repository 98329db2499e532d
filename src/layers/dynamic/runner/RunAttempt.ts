import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as Scope from "effect/Scope"
import {
  type ClientReport,
  type Diagnostic,
  type DynamicError,
  events,
  type PendingRun,
  type RequestOutcome,
  type RunAnswer,
  type RunMode,
  type RunRequest
} from "../../../services/DynamicPlugin.js"
import type { Unanswered } from "../../../services/Waiting.js"
import type { Run, RunIds, Version } from "./Run.js"
import { record, type RunnerEnvironment } from "./RunnerEnvironment.js"

export interface Setback {
  readonly code: Extract<DynamicError["code"], "host-half-failed" | "client-half-failed" | "rejected" | "cancelled">
  readonly diagnostic: Diagnostic
}

/** One attempt to start a run: its approval, its host half, then its client half. */
export class RunAttempt {
  status: PendingRun["status"] = "starting-host"
  run: Run | undefined
  /** Succeeds with the run once that is the active one. */
  readonly ended = Deferred.unsafeMake<Run, Setback>(FiberId.none)
  /** The open request to the person, which closing its scope withdraws. */
  #offer: { readonly scope: Scope.CloseableScope; readonly answer: Effect.Effect<RunAnswer | Unanswered> } | undefined
  readonly #report = Deferred.unsafeMake<ClientReport>(FiberId.none)
  readonly #cancelled = Deferred.unsafeMake<never, Setback>(FiberId.none)
  #request: RunRequest | undefined
  #reported = false

  constructor(
    readonly ids: RunIds,
    readonly version: Version,
    readonly mode: RunMode,
    private readonly around: RunnerEnvironment,
    private readonly changed: () => void,
    private readonly awaitsPage: boolean
  ) {}

  get info(): PendingRun {
    return { pluginRunId: this.ids.pluginRunId, packageId: this.ids.packageId, mode: this.mode, status: this.status }
  }

  /** Logs the request for a package with a client half. */
  request(requiresApproval: boolean): Effect.Effect<void> {
    const { hub, session } = this.around
    const { name, purpose, inject } = this.version
    const requestId = hub.mint("approval")
    const request = {
      requestId,
      agentId: session.id,
      ...this.ids,
      mode: this.mode,
      name,
      purpose,
      inject,
      requiresApproval
    }
    this.#request = request
    if (requiresApproval) this.status = "awaiting-approval"
    return Effect.gen(this, function* () {
      yield* record(session, events.requested, request)
      if (!requiresApproval || session.permissions.approval === "never") return
      const scope = yield* Scope.make()
      const answer = yield* Scope.extend(session.requests.offerRun(request, hub.patience ?? Duration.zero), scope)
      this.#offer = { scope, answer }
    })
  }

  /** Withdraws the request and logs its outcome, unless it is already resolved. */
  resolve(outcome: RequestOutcome): Effect.Effect<void> {
    return Effect.suspend(() => {
      const requestId = this.#request?.requestId
      if (requestId === undefined) return Effect.void
      this.#request = undefined
      const withdrawn = this.#offer === undefined ? Effect.void : Scope.close(this.#offer.scope, Exit.void)
      return Effect.zipRight(withdrawn, record(this.around.session, events.resolved, { requestId, outcome }))
    })
  }

  /** Takes the client half's report. False if the attempt is not waiting for one, or already has one. */
  reportClient(report: ClientReport): boolean {
    if (this.status !== "client-pending" || this.#reported) return false
    Deferred.unsafeDone(this.#report, Effect.succeed(report))
    return (this.#reported = true)
  }

  cancel(reason: string): Effect.Effect<void> {
    return Deferred.fail(this.#cancelled, this.#setback("cancelled", "approval", reason)).pipe(
      Effect.zipRight(Effect.ignore(Deferred.await(this.ended)))
    )
  }

  prepare(run: Run, approve: (futureVersions: boolean) => void): Effect.Effect<void, Setback> {
    const { hub } = this.around
    const awaitsPage = this.awaitsPage
    const hostFailed = (diagnostic: Diagnostic): Setback => ({ code: "host-half-failed", diagnostic })
    const steps = Effect.gen(this, function* () {
      if (this.status === "awaiting-approval") yield* this.#approval(approve)
      this.#become("starting-host")
      this.run = run
      yield* Effect.mapError(run.start(hub.engine), hostFailed)
      if (!awaitsPage) return
      this.#become("client-pending")
      const silence = this.#setback("client-half-failed", "client-load", "No page of the console loaded it")
      const broken = Effect.mapError(Deferred.await(run.broken), hostFailed)
      const report = yield* Effect.raceFirst(this.#patiently(this.#report, silence), broken)
      if (report.outcome === "loaded") return
      return yield* Effect.fail<Setback>({ code: "client-half-failed", diagnostic: run.diagnose(report.phase, report) })
    })
    return Effect.raceFirst(steps, Deferred.await(this.#cancelled))
  }

  #approval(approve: (futureVersions: boolean) => void): Effect.Effect<void, Setback> {
    const { session } = this.around
    const checkPolicy = Effect.suspend(() =>
      session.permissions.approval === "never"
        ? Effect.fail(this.#setback("rejected", "approval", "It needs approval, and this session's policy is never."))
        : Effect.void
    )
    return Effect.gen(this, function* () {
      yield* checkPolicy
      const silence = this.#setback("cancelled", "approval", "Nobody answered")
      const given = Effect.flatMap(this.#offer?.answer ?? Effect.never, (end) =>
        // If the request expires, keep waiting: this attempt's own timeout follows at once, and reports it.
        end.outcome === "approved" || end.outcome === "rejected" ? Effect.succeed(end) : Effect.never
      )
      const answer = yield* this.#patiently(given, silence)
      if (answer.outcome === "rejected") {
        const message = `The person rejected it. ${answer.feedback ?? "Do not ask again unless they tell you to."}`
        return yield* Effect.fail(this.#setback("rejected", "approval", message))
      }
      yield* checkPolicy
      approve(answer.futureVersions ?? false)
      yield* this.resolve("approved")
    })
  }

  #patiently<A>(awaited: Effect.Effect<A>, { code, diagnostic }: Setback): Effect.Effect<A, Setback> {
    const duration = this.around.hub.patience ?? Duration.zero
    const message = `${diagnostic.message} in ${Duration.format(duration)}.`
    return Effect.timeoutFail(awaited, {
      duration,
      onTimeout: () => ({ code, diagnostic: { ...diagnostic, message } })
    })
  }

  #become(status: PendingRun["status"]): void {
    this.status = status
    this.changed()
  }

  #setback(code: Setback["code"], phase: Diagnostic["phase"], message: string): Setback {
    return { code, diagnostic: { phase, message, ...this.ids } }
  }
}
