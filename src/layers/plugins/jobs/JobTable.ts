import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import type { JobEnd, JobInfo, JobSpec } from "../../../services/Jobs.js"
import type { Limits } from "../../../services/Limits.js"
import { pluginMessage, textOf } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import { is } from "../../../services/SessionEvent.js"
import { ToolError } from "../../../services/Tool.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeCause } from "../../shared/text/describeError.js"
import { outputBudget, TextWindow } from "../../shared/text/TextWindow.js"

const mostRunning = 32
const mostKept = 128

interface Job {
  info: JobInfo
  unread: TextWindow
  /** Calls that are waiting for its end, and will tell the model of it themselves. */
  waiters: number
  killReason?: string | undefined
  fiber?: Fiber.Fiber<unknown, unknown>
  readonly ended: Deferred.Deferred<void>
}

export const describeStatus = ({ status, detail }: JobInfo): string =>
  detail === undefined ? status : `${status}, ${detail}`

const endOf = (exit: Exit.Exit<JobEnd, unknown>, killReason: string | undefined): JobEnd => {
  if (Exit.isSuccess(exit)) return exit.value
  return Cause.isInterruptedOnly(exit.cause)
    ? { status: "killed", detail: killReason }
    : { status: "failed", detail: describeCause(exit.cause) }
}

/** A resumed session's history may name earlier jobs, and a new one must not take such an id. */
const lastJobNumber = ({ log }: SessionHandle): number =>
  log
    .filter((event) => is(event, "tool/result"))
    .flatMap(({ data }) => [...textOf(data.message.content).matchAll(/\bjob [\w-]+-(\d{1,6})\b/g)])
    .reduce((most, [, number]) => Math.max(most, Number(number)), 0)

/** One session's jobs. */
export class JobTable {
  readonly #jobs = new Map<string, Job>()
  readonly #budget: number
  #count: number

  constructor(
    private readonly session: SessionHandle,
    limits: Limits
  ) {
    this.#budget = outputBudget(limits)
    this.#count = lastJobNumber(session)
  }

  list(): ReadonlyArray<JobInfo> {
    return [...this.#jobs.values()].map(({ info }) => info)
  }

  start<R>({ kind, label, run }: JobSpec<R>): Effect.Effect<JobInfo, ToolError, Exclude<R, Scope.Scope>> {
    return Effect.gen(this, function* () {
      const ended = yield* Deferred.make<void>()
      const refusal = this.#refusal()
      if (refusal !== undefined) return yield* refusal
      const info: JobInfo = { id: `${kind}-${++this.#count}`, kind, label: oneLine(label, 120), status: "running" }
      const job: Job = { info, ended, unread: new TextWindow(this.#budget), waiters: 0 }
      const oldest = this.list().find(({ status }) => status !== "running")
      if (this.#jobs.size >= mostKept && oldest !== undefined) this.#jobs.delete(oldest.id)
      this.#jobs.set(info.id, job)

      job.fiber = yield* Effect.andThen(this.session.hold, () => run((text) => job.unread.add(text))).pipe(
        Effect.scoped,
        Effect.interruptible,
        Effect.onExit((exit) => this.#finish(job, endOf(exit, job.killReason))),
        Effect.forkIn(this.session.scope)
      )
      return info
    }).pipe(Effect.uninterruptible)
  }

  read(id: string, wait?: Duration.DurationInput): Effect.Effect<{ job: JobInfo; output: string }, ToolError> {
    return Effect.gen(this, function* () {
      const job = yield* this.#find(id)
      if (wait !== undefined) {
        yield* Effect.acquireUseRelease(
          Effect.sync(() => job.waiters++),
          () => Effect.timeoutOption(Deferred.await(job.ended), wait),
          () => Effect.sync(() => job.waiters--)
        )
      }
      const output = job.unread.text()
      job.unread = new TextWindow(this.#budget)
      return { job: job.info, output }
    })
  }

  kill(id: string, reason: string | undefined): Effect.Effect<JobInfo, ToolError> {
    return Effect.gen(this, function* () {
      const job = yield* this.#find(id)
      job.killReason ??= reason
      if (job.fiber !== undefined) yield* Fiber.interrupt(job.fiber)
      return job.info
    })
  }

  #refusal(): ToolError | undefined {
    if (!this.session.tools.some(({ name }) => name === "job_output")) {
      const message = "This session has no job tools (the tool-jobs plugin). Call it again without run_in_background."
      return new ToolError({ code: "JOBS_UNAVAILABLE", message })
    }
    if (this.list().filter(({ status }) => status === "running").length < mostRunning) return undefined
    const message = `${mostRunning} jobs are running, which is the limit. Wait for one, or end one with job_kill.`
    return new ToolError({ code: "TOO_MANY_JOBS", message })
  }

  #find(id: string): Effect.Effect<Job, ToolError> {
    const job = this.#jobs.get(id)
    if (job !== undefined) return Effect.succeed(job)
    const known = [...this.#jobs.keys()].join(", ") || "none"
    const message = `There is no job "${id}". Jobs do not outlast a restart. This session's jobs: ${known}.`
    return new ToolError({ code: "UNKNOWN_JOB", message })
  }

  #finish(job: Job, end: JobEnd): Effect.Effect<void> {
    const { id, label } = (job.info = { ...job.info, ...end })
    const text = `Background job ${id} (${label}) has ended: ${describeStatus(job.info)}. job_output has its output.`
    const isNews = end.status !== "killed" && job.waiters === 0
    return Effect.zipRight(
      isNews ? Effect.ignore(this.session.inject(pluginMessage("tool-jobs", text))) : Effect.void,
      Effect.asVoid(Deferred.succeed(job.ended, undefined))
    )
  }
}
