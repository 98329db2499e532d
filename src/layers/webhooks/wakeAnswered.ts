import * as Effect from "effect/Effect"
import type { AwaitedRequest } from "../../services/WebhookDelivery.js"
import type { WebhookInboxService } from "../../services/WebhookInbox.js"
import type { RunFailure } from "../../services/WebhookRunner.js"
import type { WebhookError } from "../../services/Webhooks.js"

const keyOf = ({ sessionId, id }: AwaitedRequest): string => `${sessionId} ${id}`

/**
 * Wakes each run that has a request which no longer waits, and says whether there was one. It has to poll,
 * since an answer may be given in any process, and that process may die right after.
 */
export const wakeAnswered = (
  inbox: WebhookInboxService,
  waiting: Effect.Effect<ReadonlyArray<AwaitedRequest>, RunFailure>
): Effect.Effect<boolean, WebhookError | RunFailure> =>
  Effect.gen(function* () {
    const runs = yield* inbox.waitingRuns
    if (runs.length === 0) return false
    const open = new Set((yield* waiting).map(keyOf))
    const due = runs.filter((run) => !run.waiting.every((request) => open.has(keyOf(request))))
    yield* Effect.forEach(due, inbox.wakeRun, { discard: true })
    return due.length > 0
  })
