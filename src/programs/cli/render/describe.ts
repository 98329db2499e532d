// Short words for what happened in a session, shared by the commands that show one.
import { oneLine } from "../../../layers/shared/text/clip.js"
import { grouped } from "../../../layers/shared/text/describeUsage.js"
import type { CallItem } from "../../../layers/shared/view/items.js"
import type { ApprovalRequest } from "../../../services/Approval.js"
import { type Escalation, isNarrow } from "../../../services/Permissions.js"
import type { TurnResult } from "../../../services/Session.js"

export { describeUsage } from "../../../layers/shared/text/describeUsage.js"

/** The tool's name and what the call is about, on one line. */
export const describeCall = ({ name, title }: Pick<CallItem, "name" | "title">, width = 120): string =>
  oneLine(`${name} ${title}`, width)

export const count = (amount: number, noun: string): string => `${grouped(amount)} ${noun}${amount === 1 ? "" : "s"}`

/** Why the turn ended early, if it did. */
export const describeStop = ({ stopReason, stopMessage, steps }: TurnResult): string | undefined =>
  ({
    completed: undefined,
    blocked: `The turn was blocked${stopMessage ? `: ${stopMessage}` : "."}`,
    aborted: "The turn was cancelled.",
    "max-steps": `Stopped at the limit of ${count(steps, "step")} (--max-steps, limits.maxSteps).`,
    "max-tokens": "The answer was cut at the model's output limit (limits.maxOutputTokens).",
    "token-budget": stopMessage ?? "Stopped at the turn's token budget (limits.tokenBudget)."
  })[stopReason]

const shellQuote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`

const flagsFor = (escalation: Escalation): Array<string> =>
  isNarrow(escalation)
    ? [
        ...(escalation.host ? [`--allow-domain ${shellQuote(escalation.host)}`] : []),
        ...(escalation.git ? ["--git write"] : []),
        ...(escalation.folder ? [`--add-dir ${shellQuote(escalation.folder)}`] : [])
      ]
    : [`--sandbox ${escalation.mode}`]

/** For a call that nobody could be asked about: the flag that would let it run, if one would. */
export const describeUnasked = ({
  toolName,
  escalation,
  allowedBy = [],
  reason
}: Pick<ApprovalRequest, "toolName" | "escalation" | "allowedBy" | "reason">): string => {
  const flags = escalation ? flagsFor(escalation) : allowedBy.map((rule) => `--allow ${shellQuote(rule)}`)
  const remedy = flags.length > 0 ? `To allow it: ${flags.join(" ")}` : (reason ?? "")
  return `${toolName} needed approval, and nobody could be asked. ${remedy}`.trim()
}
