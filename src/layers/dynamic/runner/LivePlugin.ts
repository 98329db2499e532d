import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Scope from "effect/Scope"
import {
  type Diagnostic,
  DynamicError,
  events,
  type PluginInfo,
  type RunMode,
  type RunResult
} from "../../../services/DynamicPlugin.js"
import type { Actor, RunOptions } from "../../../services/DynamicRunner.js"
import { describeError } from "../../shared/text/describeError.js"
import { RunAttempt, type Setback } from "./RunAttempt.js"
import { Rejections } from "./Rejections.js"
import { Run, type RunOwner, type Version } from "./Run.js"
import { describeDiagnostic, record, type RunnerEnvironment, tell } from "./RunnerEnvironment.js"
import { Versions } from "./Versions.js"

const noConsole =
  "This package has a client half, which only the console can approve and show, and no console is attached. " +
  "Define a package with only a host half, or ask the person to use bridle serve."

/** One plugin's life: at most one active run, and at most one attempt to replace it. */
export class LivePlugin {
  readonly key = crypto.randomUUID()
  readonly versions: Versions
  active: Run | undefined
  pending: RunAttempt | undefined
  #failure: Diagnostic | undefined
  #failureLogs: ReadonlyArray<string> = []
  readonly #owner: RunOwner

  constructor(
    readonly pluginId: string,
    first: Version,
    private readonly around: RunnerEnvironment,
    private readonly saved = false
  ) {
    const { session, services, hub } = around
    this.versions = new Versions(pluginId, first, new Rejections(session))
    this.#owner = {
      session,
      services,
      limits: hub.limits,
      active: () => this.active,
      changed: this.changed,
      report: (diagnostic) => tell(session, "steer", describeDiagnostic(diagnostic)),
      broke: (run, diagnostic) => this.fail(run, diagnostic)
    }
  }

  get info(): PluginInfo {
    const { pluginId, key, versions } = this
    const activeRun = this.active?.info
    return {
      pluginId,
      key,
      name: versions.name,
      state: this.#state,
      packages: versions.packages,
      ...(versions.current !== undefined && { currentPackageId: versions.current }),
      ...(versions.next !== undefined && { nextPackageId: versions.next }),
      ...(activeRun && { activeRun }),
      ...(this.pending && { pendingRun: this.pending.info }),
      ...(this.#failure && { failure: this.#failure, failureLogs: this.#failureLogs })
    }
  }

  /** It came from a preset and has no other version, so the next session will have the same. */
  get isAsSaved(): boolean {
    return this.saved && this.versions.packages.length === 1
  }

  /** True for a saved plugin's automatic first run, which waits for no page and is not reported to the model. */
  get #startsWithSession(): boolean {
    return this.isAsSaved && this.versions.current === undefined && this.#failure === undefined
  }

  get #state(): PluginInfo["state"] {
    if (this.pending) return this.pending.status === "awaiting-approval" ? "awaiting-approval" : "client-pending"
    if (this.active) return this.active.info.host.status === "waiting" ? "waiting" : "running"
    return this.#failure ? "failed" : this.versions.current === undefined ? "defined" : "stopped"
  }

  readonly changed = (): void => {
    this.around.hub.changes.unsafeOffer({ sessionId: this.around.session.id, pluginId: this.pluginId })
  }

  check(packageId: string, mode: RunMode | undefined): ReturnType<Versions["choose"]> {
    if (this.pending) {
      const message = `Plugin ${this.pluginId} is still starting ${this.pending.ids.packageId}. Wait for that, or stop it.`
      return Either.left(new DynamicError({ code: "transition-in-flight", message }))
    }
    return Either.filterOrLeft(
      this.versions.choose(packageId, mode),
      ({ version }) =>
        version.code.client === undefined || this.#startsWithSession || this.around.hub.patience !== undefined,
      () => new DynamicError({ code: "no-console", message: noConsole })
    )
  }

  run({ packageId, mode: asked, by }: RunOptions): Effect.Effect<RunResult, DynamicError> {
    const { hub, session, scope } = this.around
    const { pluginId, versions } = this
    return Effect.uninterruptibleMask((restore) =>
      Effect.gen(this, function* () {
        // Checked synchronously, so that no other run can start between this check and the start of this one.
        const checked = this.check(packageId, asked)
        if (Either.isLeft(checked)) return yield* checked.left
        const { version, mode } = checked.right
        const silent = this.#startsWithSession
        const hasClient = version.code.client !== undefined && !silent
        if (by === "person") versions.approve(version, false)
        const ids = { pluginId, packageId, pluginRunId: hub.mint("run") }
        const attempt = (this.pending = new RunAttempt(ids, version, mode, this.around, this.changed, hasClient))
        versions.next = packageId

        const asks = hasClient && !versions.isApproved(version)
        // With a client half, the call returns without waiting for the run, unless policy `never` will refuse it at
        // once.
        const detached = hasClient && !(asks && session.permissions.approval === "never")
        if (hasClient) yield* attempt.request(asks)
        const pointers = {
          ...(versions.current !== undefined && { currentPackageId: versions.current }),
          nextPackageId: packageId
        }
        yield* Effect.forkIn(this.#carryOut(attempt, silent ? undefined : by, detached), scope)
        this.changed()
        if (detached) return { status: asks ? "awaiting-approval" : "starting", ...ids, mode, ...pointers } as const

        const { info } = yield* restore(Deferred.await(attempt.ended)).pipe(
          Effect.onInterrupt(() => attempt.cancel("The call that started it was cancelled.")),
          Effect.mapError(
            (setback) => new DynamicError({ code: setback.code, message: this.#describe(setback.diagnostic) })
          )
        )
        const { status, provides, waitingFor } = info.host
        const halves = {
          host: { status, provides, waitingFor },
          client: { status: info.client.status, waitingFor: [] }
        }
        return { status: "running", ...ids, currentPackageId: packageId, ...halves } as const
      })
    )
  }

  /** Only the preparation can be interrupted, so every attempt's end is logged and recorded in `versions`. */
  #carryOut(attempt: RunAttempt, by: Actor | undefined, detached: boolean): Effect.Effect<void> {
    const { hub, session, scope } = this.around
    const { ids, version } = attempt
    const consoleLeft = attempt.cancel("The console has closed.")
    return Effect.gen(this, function* () {
      const run = new Run(ids, version, yield* Scope.fork(scope, ExecutionStrategy.sequential), this.#owner)
      if (detached) hub.onLastConsole.add(consoleLeft)
      const setback = yield* Effect.interruptible(
        attempt.prepare(run, (future) => this.versions.approve(version, future))
      ).pipe(
        Effect.zipRight(this.#swap(run)),
        Effect.matchCause({ onSuccess: () => undefined, onFailure: (cause) => setbackOf(cause, run) })
      )
      hub.onLastConsole.delete(consoleLeft)
      if (setback) yield* run.close()
      this.pending = undefined
      if (setback) this.#failure = setback.diagnostic
      if (setback) this.#failureLogs = run.info.host.logs
      yield* attempt.resolve(
        !setback ? "completed" : setback.code === "rejected" || setback.code === "cancelled" ? setback.code : "failed"
      )

      const news = setback
        ? this.#describe(setback.diagnostic)
        : `Plugin ${this.pluginId} is running ${ids.packageId} (${ids.pluginRunId}).`
      if (by === "person") yield* tell(session, "inject", `The person ran ${ids.packageId}. ${news}`)
      else if (detached) yield* tell(session, setback?.code === "cancelled" ? "inject" : "steer", news)
      this.changed()
      Deferred.unsafeDone(attempt.ended, setback ? Effect.fail(setback) : Effect.succeed(run))
    })
  }

  #swap(run: Run): Effect.Effect<void, Setback> {
    return Effect.gen(this, function* () {
      const old = this.active
      if (old) yield* old.contributions.withdraw()
      yield* run.contributions.publish().pipe(
        Effect.mapError((failure) => run.diagnose("host-apply", failure)),
        Effect.zipRight(Effect.whenEffect(Deferred.await(run.broken), Deferred.isDone(run.broken))),
        Effect.tapError(() => run.contributions.withdraw()),
        Effect.tapError(() => (old && old === this.active ? old.contributions.restore() : Effect.void)),
        Effect.mapError((diagnostic): Setback => ({ code: "host-half-failed", diagnostic }))
      )
      const replaced = this.active
      this.active = run
      this.#failure = undefined
      this.versions.started(run.packageId)
      if (replaced) yield* this.#retire(replaced)
      yield* record(this.around.session, events.started, run.ids)
    })
  }

  #retire(run: Run): Effect.Effect<void> {
    return Effect.zipRight(run.close(), record(this.around.session, events.stopped, run.ids))
  }

  #describe(diagnostic: Diagnostic): string {
    const { current = "none", next = "none" } = this.versions
    const left = this.active ? `${this.active.packageId} is still running.` : "Nothing of this plugin is running."
    return `${describeDiagnostic(diagnostic)}\n${left} currentPackageId: ${current}. nextPackageId: ${next}.`
  }

  /** Ends the active run for a failure of its own. */
  fail(run: Run, diagnostic: Diagnostic): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      if (this.active !== run) return
      this.active = undefined
      this.#failure = diagnostic
      this.#failureLogs = run.info.host.logs
      yield* run.contributions.withdraw()
      yield* tell(this.around.session, "steer", this.#describe(diagnostic))
      this.changed()
      // Close the run in another fiber: closing waits for the run's fibers, and the caller may be one of them.
      yield* Effect.forkIn(this.#retire(run), this.around.scope)
    }).pipe(Effect.uninterruptible)
  }

  /** Gives whether a run was active. */
  stop(): Effect.Effect<boolean> {
    return Effect.gen(this, function* () {
      if (this.pending) yield* this.pending.cancel("It was stopped before it had started.")
      const run = this.active
      if (run === undefined) return false
      this.active = undefined
      this.#failure = undefined
      yield* this.#retire(run)
      this.changed()
      return true
    }).pipe(Effect.uninterruptible)
  }
}

const setbackOf = (cause: Cause.Cause<Setback>, run: Run): Setback => {
  const failure = Cause.failureOption(cause)
  if (failure._tag === "Some") return failure.value
  const message = describeError(Cause.squash(cause))
  return { code: "host-half-failed", diagnostic: run.diagnose("host-load", { message }) }
}
