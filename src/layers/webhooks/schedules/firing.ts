import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type Firing, type ScheduleDefinition, scheduleKind } from "../../../services/Schedules.js"
import type { WebhookInboxService } from "../../../services/WebhookInbox.js"
import type { Rule, WebhookError } from "../../../services/Webhooks.js"
import { log } from "../log.js"
import { fromTemplate } from "../WebhookRule.js"

export const ScheduleId = Schema.String.pipe(
  Schema.pattern(/^[^\p{C}\s/](?:[^\p{C}/]{0,98}[^\p{C}\s/])?$/u, {
    message: () => "Must be one line of 1 to 100 characters, with no slash, and no space at either end"
  })
)

/** What a firing's payload has, for templates. */
export const firingFields: ReadonlyArray<string> = ["schedule", "scheduledFor", "manual"]

const ruleIdOf = (id: string): string => `${scheduleKind}:${id}`

/** The rule that gives each firing its session. */
export const ruleOf = ({ id, session }: ScheduleDefinition): Rule =>
  fromTemplate({
    id: ruleIdOf(id),
    kind: scheduleKind,
    source: id,
    session: { ...session, title: session.title ?? id }
  })

/** Fires a schedule. Without `due`, the firing is manual. Gives `undefined` if another node has handled that time. */
export const fire = (
  inbox: WebhookInboxService,
  { id, due, maxQueued }: { readonly id: string; readonly due?: number; readonly maxQueued: number }
): Effect.Effect<Firing | undefined, WebhookError> =>
  Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const scheduledFor = new Date(due ?? now).toISOString()
    const manual = due === undefined
    const delivery = {
      kind: scheduleKind,
      source: id,
      deliveryId: `${id}@${scheduledFor}${manual ? `-${crypto.randomUUID().slice(0, 8)}` : ""}`,
      event: { name: scheduleKind, payload: { schedule: id, scheduledFor, manual } },
      receivedAt: now
    }
    const firing = yield* inbox.fire(delivery, { rules: [ruleIdOf(id)], maxQueued }, due)
    if (firing !== undefined)
      yield* log("Info", `firing ${firing.outcome}`, { schedule: id, delivery: firing.delivery })
    return firing
  })
