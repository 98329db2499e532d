import { setImmediate } from "node:timers/promises"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { ClaimOptions, RunClaim, Settlement, WebhookInboxService } from "../../services/WebhookInbox.js"
import type { WebhookError } from "../../services/Webhooks.js"
import { describeCause } from "../shared/text/describeError.js"
import { log } from "./log.js"

const whileInboxIsAway = Schedule.union(Schedule.exponential("100 millis"), Schedule.spaced("2 seconds"))

export interface WorkerOptions<Claim extends RunClaim> {
  readonly inbox: WebhookInboxService
  readonly concurrency: number
  readonly leaseMs: number
  readonly pollInterval: Duration.DurationInput
  readonly claim: (options: ClaimOptions) => Effect.Effect<Claim | undefined, WebhookError>
  readonly work: (claim: Claim) => Effect.Effect<Settlement>
  readonly onSettled?: Effect.Effect<void>
}

export interface Worker {
  /** There may be new work. */
  readonly wake: Effect.Effect<void>
}

/** Tries until the inbox answers, and logs the first failure. */
export const persistently = <A>(attempt: Effect.Effect<A, WebhookError>): Effect.Effect<A> =>
  Effect.catchAll(attempt, ({ message }) =>
    Effect.zipRight(
      log("Warning", "inbox unavailable", { reason: message }),
      Effect.orDie(Effect.retry(attempt, whileInboxIsAway))
    )
  )

const report = ({ id, rule, sessionId }: RunClaim, settlement: Settlement): Effect.Effect<void> =>
  "reason" in settlement
    ? log("Warning", `run ${settlement.kind}`, { delivery: id, rule, reason: settlement.reason })
    : log("Info", `run ${settlement.kind}`, {
        delivery: id,
        rule,
        ...(settlement.kind !== "ignored" && {
          session: settlement.kind === "planned" ? settlement.plan.sessionId : sessionId
        })
      })

/** Takes runs from the inbox, oldest first, until the scope closes. What it has in hand then is queued again. */
export const start = <Claim extends RunClaim>(
  options: WorkerOptions<Claim>
): Effect.Effect<Worker, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { inbox, leaseMs, pollInterval, onSettled = Effect.void } = options
    const slots = yield* Effect.makeSemaphore(options.concurrency)
    const woken = yield* Effect.makeLatch()
    const fibers = yield* FiberSet.make()
    const inHand = new Set<number>()

    const settle = (claim: Claim, settlement: Settlement): Effect.Effect<void> =>
      Effect.flatMap(persistently(inbox.settle(claim, settlement)), (held) =>
        held ? Effect.zipRight(report(claim, settlement), onSettled) : Effect.void
      )

    /**
     * Renews the lease until another worker has taken the run. A failed renewal is ignored: while the inbox is down, no
     * other worker can take it.
     */
    const keepLease = (claim: Claim): Effect.Effect<undefined> =>
      inbox.renew(claim, leaseMs).pipe(
        Effect.orElseSucceed(() => true),
        Effect.delay(leaseMs / 3),
        Effect.repeat({ while: (held) => held }),
        Effect.zipRight(log("Warning", "run taken over", { delivery: claim.id, rule: claim.rule })),
        Effect.as(undefined)
      )

    /** If this fails, the lease runs out instead. */
    const release = (claim: Claim): Effect.Effect<void> =>
      inbox.settle(claim, { kind: "released" }).pipe(Effect.interruptible, Effect.timeout("2 seconds"), Effect.ignore)

    const attempt = (claim: Claim): Effect.Effect<Settlement> =>
      Effect.catchAllCause(
        Effect.suspend(() => options.work(claim)),
        (cause) => Effect.succeed<Settlement>({ kind: "failed", reason: describeCause(cause) })
      )

    // The work is forked and interrupted by hand, since a race would not wait for it to end before giving the run back.
    const handle = (claim: Claim): Effect.Effect<void> =>
      Effect.acquireUseRelease(
        Effect.fork(Effect.interruptible(attempt(claim))),
        (work) => Effect.raceFirst(Fiber.join(work), keepLease(claim)),
        (work) => Fiber.interrupt(work)
      ).pipe(
        Effect.flatMap((settlement) => (settlement === undefined ? Effect.void : settle(claim, settlement))),
        Effect.onInterrupt(() => release(claim)),
        Effect.ensuring(Effect.suspend(() => (inHand.delete(claim.run), woken.unsafeOpen(), slots.release(1))))
      )

    const next = Effect.gen(function* () {
      yield* slots.take(1)
      // SQLite answers without a turn of the event loop, so a backlog would keep requests waiting.
      yield* Effect.promise(() => setImmediate())
      for (;;) {
        yield* woken.close
        const claim = yield* persistently(Effect.suspend(() => options.claim({ leaseMs, except: [...inHand] })))
        if (claim !== undefined) {
          inHand.add(claim.run)
          return yield* FiberSet.run(fibers, handle(claim))
        }
        yield* Effect.timeoutOption(woken.await, pollInterval)
      }
    })

    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(next)))
    return { wake: woken.open }
  })
