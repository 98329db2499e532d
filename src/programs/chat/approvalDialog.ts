import * as Effect from "effect/Effect"
import { describeOpening } from "../../layers/shared/text/describeOpening.js"
import type { ApprovalAnswer, ApprovalRequest } from "../../services/Approval.js"
import { isNarrow, modeUnder } from "../../services/Permissions.js"
import { diffLines } from "./diffLines.js"
import { blank, type Line } from "./terminal/layout.js"
import type { Dialog } from "./terminal/Terminal.js"

/** Every row of what others wrote starts with a mark, so that none of it can pass for Bridle's own words. */
const quoted = { lead: "  │ ", fit: "exact" } as const

const bodyOf = ({ preview, arguments: args }: ApprovalRequest): Array<Line> => {
  if (preview === undefined) return [{ ...quoted, text: JSON.stringify(args, null, 2) }]
  const isNamed = preview.kind === "diff" && preview.text.startsWith(`--- ${preview.title}\n`)
  const title: Array<Line> =
    preview.title === undefined || isNamed ? [] : [{ ...quoted, text: preview.title, style: "dim" }]
  return [
    ...title,
    ...(preview.kind === "diff" ? diffLines(preview.text, quoted) : [{ ...quoted, text: preview.text }])
  ]
}

const whyOf = ({ cause, reason, escalation }: ApprovalRequest): string => {
  if (escalation !== undefined) return escalation.justification
  return reason ?? (cause === "access" ? "no sandbox holds this tool" : "a hook or plugin asks first")
}

const headingOf = ({ toolName, escalation }: ApprovalRequest): string => {
  if (escalation === undefined) return `${toolName} needs your approval`
  if (isNarrow(escalation))
    return `${toolName} wants to ${describeOpening(escalation).replace(/\s+/g, " ")}, inside the sandbox`
  const where = escalation.mode === "danger-full-access" ? "with NO SANDBOX" : "in a wider sandbox"
  return `${toolName} wants to run once ${where} (${escalation.mode})`
}

export const requestLines = (request: ApprovalRequest): Array<Line> => [
  blank,
  { lead: "? ", text: headingOf(request), style: "yellow" },
  { lead: "  Why: ", text: whyOf(request).replace(/\s+/g, " "), style: "dim" },
  ...bodyOf(request),
  ...(request.grant === undefined
    ? []
    : [{ text: `"a" would grant, until this session ends:`, lead: "  ", style: "dim" as const }]),
  ...(request.grant ?? []).map((text): Line => ({ ...quoted, text, style: "dim" }))
]

type ApprovalOffer = Pick<ApprovalRequest, "grant" | "escalation" | "offersAlways">

const offersSession = ({ grant, escalation }: ApprovalOffer): boolean => grant !== undefined || isNarrow(escalation)

/** Only a whole word allows, so that text which was meant for the model never does. */
export const parseAnswer = (typed: string, offer: ApprovalOffer): ApprovalAnswer | undefined => {
  const text = typed.trim()
  if (/^y(es)?$/i.test(text)) return { outcome: "allowed-once" }
  if (/^(w|always)$/i.test(text) && offer.offersAlways) return { outcome: "allowed-once", always: true }
  if (/^a(lways)?$/i.test(text) && offersSession(offer)) return { outcome: "allowed-once", grant: true }
  const refusal = /^no?(?:[\s,:.]+([^]*))?$/i.exec(text)
  if (refusal === null) return undefined
  return refusal[1] ? { outcome: "rejected", feedback: refusal[1] } : { outcome: "rejected" }
}

const verdictOf = (answer: ApprovalAnswer): string => {
  if (answer.outcome === "allowed-once" && answer.always)
    return "Allowed in this workspace. /permission git ask takes it back."
  if (answer.outcome === "allowed-once") return answer.grant ? "Allowed for this session." : "Allowed once."
  if (answer.outcome !== "rejected") return "Not answered."
  return answer.feedback === undefined ? "Refused." : `Refused: ${answer.feedback}`
}

export const askApproval = (dialog: Dialog, request: ApprovalRequest): Effect.Effect<ApprovalAnswer> =>
  Effect.gen(function* () {
    const body = bodyOf(request)
    const length = body.reduce((sum, { text }) => sum + text.length, 0)
    const lines = body.reduce((sum, { text }) => sum + text.split("\n").length, 0)
    const long: Array<Line> =
      lines > 12 || length > 800
        ? [
            {
              lead: "  ",
              text: `That is ${lines} line(s), ${length} characters. Scroll up to read it all.`,
              style: "yellow"
            }
          ]
        : []
    const choices = [
      "y: yes, once",
      offersSession(request) && "a: for this session",
      request.offersAlways && "w: always in this workspace",
      "n [reason]: no"
    ]
      .filter(Boolean)
      .join("   ")
    // Said again here, since a long command can push the heading off the screen.
    const prompt =
      request.escalation && modeUnder(request.escalation) === "danger-full-access"
        ? "  Allow, with no sandbox? "
        : "  Allow? "
    dialog.print([...requestLines(request), ...long])

    let answer: ApprovalAnswer | undefined
    for (let hint = choices; answer === undefined; hint = `Type one of these, then Enter.\n${choices}`) {
      const typed = yield* dialog.read([{ lead: "  ", text: hint, style: "bold" }], prompt)
      answer = typed === undefined ? { outcome: "cancelled" } : parseAnswer(typed, request)
    }
    dialog.print([{ lead: "  ", text: verdictOf(answer), style: "bold" }, blank])
    return answer
  })
