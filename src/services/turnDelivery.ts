import type { SessionHandle } from "./Session.js"
import { define, type EventType, is } from "./SessionEvent.js"
import { type Delivery, LoggedDelivery } from "./WebhookDelivery.js"

/** Logged before a delivery's prompt, so that tools can read it in any process, and after the inbox has forgotten it. */
export const Delivered: EventType<typeof LoggedDelivery.Type> = define("webhook/delivery", LoggedDelivery, {
  ignorable: true
})

/** The delivery whose work the session is doing, until a person starts a turn of their own. */
export const deliveryOf = ({ parent, log }: SessionHandle): Delivery | undefined => {
  if (parent !== undefined) return deliveryOf(parent)
  let step = 0
  let origin: Readonly<Record<string, unknown>> | undefined
  for (const event of log) {
    if (is(event, "step/start")) step = event.data.step
    if (!is(event, "user/message") || step > 1) continue
    const { source } = event.data
    if (source.kind === "webhook" || source.kind === "user") origin = source
  }
  return log
    .filter(Delivered.is)
    .findLast(({ data }) => data.source === origin?.["source"] && data.deliveryId === origin["deliveryId"])?.data
}
