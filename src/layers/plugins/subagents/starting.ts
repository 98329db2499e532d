// The ways to give a subagent work and not wait for it.
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { type JobEnd, type JobInfo, Jobs, type JobSpec } from "../../../services/Jobs.js"
import type { Notices } from "../../../services/Notices.js"
import { Session, type SessionHandle, type TurnError } from "../../../services/Session.js"
import type { Sessions } from "../../../services/Sessions.js"
import { ToolError } from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { Answered, Asked, owedTo, type BackgroundTask } from "../../shared/background/events.js"
import { oneLine } from "../../shared/text/clip.js"
import { awaitReport, deliver, followInBackground } from "./background.js"
import type { Config } from "./config.js"
import { brief, describeReport, failedReport, openChild, type Report, taskMessage } from "./delegation.js"
import { endChild } from "./foreground.js"

type Needs = Session | Sessions | Notices | ToolCall

type Args = Parameters<typeof openChild>[1] & { readonly prompt: string }

const mostOwed = 32

export const failed = ({ message }: { readonly message: string }): ToolError =>
  new ToolError({ code: "SUBAGENT_FAILED", message })

export const checkRoom: Effect.Effect<void, ToolError, Session> = Effect.flatMap(Session, (parent) => {
  const message = `${mostOwed} messages to subagents have no answer yet, which is the limit. Wait for one.`
  return owedTo(parent).length < mostOwed ? Effect.void : new ToolError({ code: "TOO_MANY_JOBS", message })
})

/**
 * Logs that the parent is owed an answer. It is stored before the child starts, so a restart cannot lose the answer.
 */
export const owe = (task: BackgroundTask): Effect.Effect<void, ToolError, Session> =>
  Effect.flatMap(Session, (parent) =>
    Effect.mapError(Effect.zipRight(parent.append(Asked, task), parent.flush), failed)
  )

export const forgive = ({ messageId }: BackgroundTask): Effect.Effect<void, never, Session> =>
  Effect.flatMap(Session, (parent) =>
    parent.status === "closed" ? Effect.void : Effect.ignore(parent.append(Answered, { messageId }))
  )

export const hand = (
  child: SessionHandle,
  { messageId }: BackgroundTask,
  text: string
): Effect.Effect<void, TurnError, Session> =>
  Effect.flatMap(Session, (parent) => child.followup(taskMessage(parent, messageId, text), { messageId }))

/** The child opens during the call, so that a refusal is the call's own and a fork sees the history as it is now. */
const withChild = <A, R>(
  config: Config,
  args: Args,
  start: (child: SessionHandle, task: BackgroundTask) => Effect.Effect<A, ToolError, R>
): Effect.Effect<A, ToolError, Needs | R> =>
  Effect.gen(function* () {
    const lifetime = yield* Scope.fork((yield* Session).scope, ExecutionStrategy.sequential)
    const close = Scope.close(lifetime, Exit.void)
    const child = yield* Effect.onError(Scope.extend(openChild(config, args, "ask"), lifetime), () => close)
    const task: BackgroundTask = {
      messageId: `${child.id}-task`,
      sessionId: child.id,
      title: oneLine(args.description, 120),
      tool: (yield* ToolCall).name,
      provider: config.provider,
      wake: config.wake === true,
      continuable: config.backgroundMode === "continuable"
    }
    // Forks a fiber, since closing `lifetime` waits for the child's own closing.
    yield* Scope.addFinalizer(child.scope, Effect.forkDaemon(close))
    return yield* Effect.onError(Effect.zipRight(owe(task), start(child, task)), () =>
      Effect.zipRight(forgive(task), close)
    )
  })

/** A subagent that answers once, as a job. */
export const startJob = (config: Config, args: Args): Effect.Effect<JobInfo, ToolError, Needs | Jobs> =>
  withChild(config, args, (child, task) => {
    const run: JobSpec<Session | Notices>["run"] = (write, job) =>
      Effect.gen(function* () {
        const parent = yield* Session
        const report: Report = yield* Effect.zipRight(brief(config, child), hand(child, task, args.prompt)).pipe(
          Effect.matchEffect({
            onFailure: (error) => Effect.succeed(failedReport(child.id, error)),
            onSuccess: () => awaitReport(child, task)
          }),
          Effect.onExit((exit) => endChild(config, parent, child, Exit.isSuccess(exit) ? exit.value.turn : undefined)),
          Effect.ensuring(child.close())
        )
        write(describeReport(report))
        yield* job?.isAwaited() ? forgive(task) : deliver(task, report, { job: job?.id })
        const { stopReason } = report
        const end: JobEnd =
          stopReason === "completed" ? { status: "completed" } : { status: "failed", detail: stopReason }
        return end
      }).pipe(Effect.onInterrupt(() => forgive(task)))
    return Effect.flatMap(Jobs, (jobs) =>
      jobs.start({ kind: "subagent", label: args.description, announces: true, run })
    )
  })

/** A subagent that takes more messages. Gives its id. */
export const startContinuable = (config: Config, args: Args): Effect.Effect<string, ToolError, Needs> =>
  Effect.zipRight(
    checkRoom,
    withChild(config, args, (child, task) =>
      brief(config, child).pipe(
        Effect.zipRight(hand(child, task, args.prompt)),
        Effect.mapError(failed),
        Effect.zipRight(followInBackground(child, task)),
        Effect.as(child.id)
      )
    )
  )
