import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Session } from "./Session.js"
import type { ToolError } from "./Tool.js"

export interface JobEnd {
  readonly status: "completed" | "failed" | "killed"
  /** A few words, such as `exit code 1`. */
  readonly detail?: string | undefined
}

export interface JobInfo {
  /** The kind and a number, such as `bash-1`. Unique in its session. */
  readonly id: string
  readonly kind: string
  readonly label: string
  readonly status: "running" | JobEnd["status"]
  readonly detail?: string | undefined
}

export interface RunningJob {
  readonly id: string
  /** Whether a call is waiting for the job's end, and will give the model its output. */
  readonly isAwaited: () => boolean
}

export interface JobSpec<R> {
  /** `bash`, `subagent`, or a plugin's own word. */
  readonly kind: string
  readonly label: string
  /** The job tells the model of its end by itself, so it gets no notice. */
  readonly announces?: boolean | undefined
  /**
   * The work, in a scope of its own. `write` adds to what `job_output` gives; of unread text only the head and tail
   * are kept. A failure ends the job as `failed`, with its message. `job_kill` and the session's end interrupt it.
   */
  readonly run: (write: (text: string) => void, job?: RunningJob) => Effect.Effect<JobEnd, unknown, R>
}

export interface JobsService {
  /**
   * Returns at once. The job keeps the caller's services and outlives its call and turn, and the model gets a notice
   * when it ends. Fails if the session has no `job_output` tool, or too many running jobs.
   */
  readonly start: <R>(job: JobSpec<R>) => Effect.Effect<JobInfo, ToolError, Session | Exclude<R, Scope.Scope>>
  readonly list: Effect.Effect<ReadonlyArray<JobInfo>, never, Session>
  /** What the job wrote since the last read, after waiting up to `wait` for its end. */
  readonly read: (
    id: string,
    wait?: Duration.DurationInput
  ) => Effect.Effect<{ readonly job: JobInfo; readonly output: string }, ToolError, Session>
  /** Waits until the job has ended. One that had already ended is left as it was. */
  readonly kill: (id: string, reason?: string) => Effect.Effect<JobInfo, ToolError, Session>
}

/** Work that goes on in the background of a session. A session sees only its own jobs. */
export class Jobs extends Context.Tag("bridle/host/Jobs")<Jobs, JobsService>() {}
