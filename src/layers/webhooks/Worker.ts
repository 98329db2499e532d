import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { ClaimOptions, RunClaim, Settlement, WebhookInboxService } from "../../services/WebhookInbox.js"
import type { WebhookError } from "../../services/Webhooks.js"
import { describeCause } from "../shared/describeError.js"
import { log } from "./log.js"

/** How soon work is seen that this process did not queue: a retry from the CLI, another node's, a postponed run. */
const pollInterval = "500 millis"

const whileInboxIsAway = Schedule.union(Schedule.exponential("100 millis"), Schedule.spaced("2 seconds"))

export interface WorkerOptions<Claim extends RunClaim> {
  readonly inbox: WebhookInboxService
  readonly concurrency: number
  readonly leaseMs: number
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
        ...(settlement.kind !== "ignored" && { session: sessionId })
      })

/** Takes runs from the inbox, oldest first, until the scope closes. What it has in hand then is queued again. */
export const start = <Claim extends RunClaim>(
  options: WorkerOptions<Claim>
): Effect.Effect<Worker, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { inbox, leaseMs, onSettled = Effect.void } = options
    const slots = yield* Effect.makeSemaphore(options.concurrency)
    const woken = yield* Effect.makeLatch()
    const fibers = yield* FiberSet.make()
    const inHand = new Set<number>()

    const settle = (claim: Claim, settlement: Settlement): Effect.Effect<void> =>
      Effect.flatMap(persistently(inbox.settle(claim, settlement)), (held) =>
        held ? Effect.zipRight(report(claim, settlement), onSettled) : Effect.void
      )

    /** Ends when another worker has taken the run. While the inbox is away, nobody can. */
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

    const handle = (claim: Claim): Effect.Effect<void> =>
      Effect.suspend(() => options.work(claim)).pipe(
        Effect.catchAllCause((cause) => Effect.succeed<Settlement>({ kind: "failed", reason: describeCause(cause) })),
        Effect.raceFirst(keepLease(claim)),
        Effect.flatMap((settlement) => (settlement === undefined ? Effect.void : settle(claim, settlement))),
        Effect.onInterrupt(() => release(claim)),
        Effect.ensuring(Effect.suspend(() => (inHand.delete(claim.run), slots.release(1))))
      )

    const next = Effect.gen(function* () {
      yield* slots.take(1)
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
