import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import type { JobEnd, JobInfo, JobSpec } from "../../../services/Jobs.js"
import type { Limits } from "../../../services/Limits.js"
import { type UserMessage, userMessage } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import { is } from "../../../services/SessionEvent.js"
import { ToolError } from "../../../services/Tool.js"
import { JobEnded, JobStarted } from "../../shared/background/events.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeCause } from "../../shared/text/describeError.js"
import { outputBudget, TextWindow } from "../../shared/text/TextWindow.js"

const mostRunning = 32
const mostKept = 128

interface Job {
  info: JobInfo
  unread: TextWindow
  /** How many calls are waiting for the job to end. They tell the model themselves, so no notice is needed. */
  waiters: number
  readonly announces: boolean | undefined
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

/**
 * A resumed session's history may name earlier jobs, and a new one must not take such an id. Release 0.1 logged no
 * jobs, but it logged several events for each call that started one, so numbers go on from its last call's.
 */
const lastJobNumber = ({ log }: SessionHandle): number => {
  const last = log.findLast((event) => JobStarted.is(event) || (is(event, "tool/call") && !event.data.pending))
  if (last === undefined) return 0
  return JobStarted.is(last) ? last.data.number : last.seq
}

/** The notice's source names the `job`, so that the code which wakes an idle session can find the notice. */
export const jobNotice = (job: string, text: string): UserMessage =>
  userMessage(text, { kind: "plugin", plugin: "tool-jobs", job })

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

  start<R>({ kind, label, announces, run }: JobSpec<R>): Effect.Effect<JobInfo, ToolError, Exclude<R, Scope.Scope>> {
    return Effect.gen(this, function* () {
      const ended = yield* Deferred.make<void>()
      const refusal = this.#refusal()
      if (refusal !== undefined) return yield* refusal
      const number = ++this.#count
      const info: JobInfo = { id: `${kind}-${number}`, kind, label: oneLine(label, 120), status: "running" }
      const job: Job = { info, ended, announces, unread: new TextWindow(this.#budget), waiters: 0 }
      const oldest = this.list().find(({ status }) => status !== "running")
      if (this.#jobs.size >= mostKept && oldest !== undefined) this.#jobs.delete(oldest.id)
      this.#jobs.set(info.id, job)
      // If this cannot be stored now, it goes with the session's next write.
      yield* Effect.ignore(this.session.append(JobStarted, { id: info.id, number, label: info.label, announces }))

      const running = { id: info.id, isAwaited: () => job.waiters > 0 }
      job.fiber = yield* Effect.andThen(this.session.hold, () => run((text) => job.unread.add(text), running)).pipe(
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
    const isNews = end.status !== "killed" && job.waiters === 0 && job.announces !== true
    const { session } = this
    const told = Effect.gen(function* () {
      // If the session has closed, the model is told when it is resumed.
      if (session.status === "closed") return
      const notice = isNews ? session.inject(jobNotice(id, text), { messageId: `${id}-end` }) : Effect.void
      yield* Effect.ignore(Effect.zipRight(notice, session.append(JobEnded, { id, status: end.status })))
      yield* session.emit("job/end", { id })
    })
    return Effect.ensuring(told, Deferred.succeed(job.ended, undefined))
  }
}
