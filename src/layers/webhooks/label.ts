import type { WebhookEvent } from "../../services/WebhookDelivery.js"
import { oneLine } from "../shared/text/clip.js"
import { printable } from "../shared/text/printable.js"

/** Text from outside, made fit for a list, a log or a database column. */
export const shortText = (text: string, maxLength: number): string =>
  oneLine(printable(text.slice(0, 4 * maxLength).toWellFormed()), maxLength)

/** Such as `issues.opened`. */
export const labelOf = ({ name, payload: { action } }: WebhookEvent): string =>
  shortText(typeof action === "string" && name !== "" ? `${name}.${action}` : name, 100)
