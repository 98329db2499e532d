// Short words for what happened in a session, shared by the commands that show one.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { oneLine } from "../../../layers/shared/text/clip.js"
import { grouped } from "../../../layers/shared/text/describeUsage.js"
import type { ApprovalRequest } from "../../../services/Approval.js"
import { JsonObject } from "../../../services/Message.js"
import { type Escalation, isNarrow } from "../../../services/Permissions.js"
import type { TurnResult } from "../../../services/Session.js"

export { describeUsage } from "../../../layers/shared/text/describeUsage.js"

const parseArguments = Schema.decodeUnknownOption(Schema.parseJson(JsonObject))

const tellingArguments = ["command", "pattern", "file_path", "path", "description", "name", "uri", "job_id", "plan"]

/** The tool's name and its most telling argument, on one line. `json` is the model's own text. */
export const describeCall = (name: string, json: string, width = 120): string => {
  const args = Option.getOrUndefined(parseArguments(json))
  const asked = Array.isArray(args?.["questions"]) ? args["questions"][0]?.question : undefined
  const telling = [...tellingArguments.map((key) => args?.[key]), asked].find((value) => typeof value === "string")
  return oneLine(`${name} ${telling ?? (json.trim() === "{}" ? "" : json)}`, width)
}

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
