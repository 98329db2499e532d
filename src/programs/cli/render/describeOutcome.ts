import type { RequestItem } from "../../../layers/shared/view/items.js"
import type { Answer } from "../../../services/Question.js"
import type { Interruption, Resolution } from "../../../services/Waiting.js"

const causes: Readonly<Record<Interruption, string>> = {
  user: "Closed when the turn was stopped",
  parent: "Closed when the parent agent stopped the turn",
  hook: "Closed when a hook stopped the turn",
  withdrawn: "Withdrawn",
  error: "Closed by a fault in the turn",
  shutdown: "Closed by a shutdown",
  crash: "Closed when its process ended",
  fork: "Left to the session that this one was forked from",
  expired: "Expired with no answer",
  "not-deferrable": "Closed, since it could not wait for a later answer"
}

export const describeAnswer = ({ selected, custom, note }: Answer): string =>
  [...selected, ...[custom, note].flatMap((words) => (words ? `“${words}”` : []))].join(", ") || "skipped"

/** How a request ended, with the person's own words. */
export const describeResolution = (resolution: Resolution): string => {
  switch (resolution.outcome) {
    case "allowed-once":
      return resolution.grant || resolution.always ? "Allowed for the session" : "Allowed"
    case "approved":
      return "Approved"
    case "rejected":
      return resolution.feedback ? `Rejected: “${resolution.feedback}”` : "Rejected"
    case "answered":
      return `Answered: ${resolution.answers.map(describeAnswer).join("; ")}`
    default:
      if ("cause" in resolution && resolution.cause) return causes[resolution.cause]
      return resolution.outcome === "cancelled" ? "Closed with no answer" : "Nobody could be asked"
  }
}

export const describeOutcome = ({ resolution }: RequestItem): string =>
  resolution === undefined ? "Waiting for an answer" : describeResolution(resolution)
