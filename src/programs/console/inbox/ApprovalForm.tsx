import type { ReactNode } from "react"
import { describeOpening } from "../../../layers/shared/text/describeOpening.js"
import { printable, verbatim } from "../../../layers/shared/text/printable.js"
import type { ApprovalAnswer, ApprovalRequest } from "../../../services/Approval.js"
import { isNarrow } from "../../../services/Permissions.js"
import { Arguments } from "../session/ToolCard.js"
import { Fold } from "../ui/parts.js"
import { Code, Diff } from "../ui/text.js"
import { type DecisionButton, type AnswerCall, YesOrNo } from "./Decision.js"

const causes: Readonly<Record<ApprovalRequest["cause"], string>> = {
  listener: "A hook or plugin asked for approval.",
  rule: "A permission rule asks about this call.",
  access: "No sandbox holds this tool.",
  escalation: ""
}

export const ApprovalForm = ({ request }: { readonly request: ApprovalRequest }): ReactNode => {
  const { id: key, sessionId: id, preview, escalation, grant, reason, cause } = request
  const reply =
    (answer: Extract<ApprovalAnswer, { outcome: "allowed-once" | "rejected" }>): AnswerCall =>
    ({ inbox }) =>
      // The typed client takes one member of a union at a time.
      answer.outcome === "rejected"
        ? inbox.answerApproval({ path: { id, key }, payload: answer })
        : inbox.answerApproval({ path: { id, key }, payload: answer })
  const yes: Array<DecisionButton> = [
    { label: "Allow once", look: "primary", reply: reply({ outcome: "allowed-once" }) }
  ]
  if (grant || isNarrow(escalation))
    yes.push({ label: "Allow for this session", reply: reply({ outcome: "allowed-once", grant: true }) })
  if (request.offersAlways)
    yes.push({ label: "Always in this workspace", reply: reply({ outcome: "allowed-once", always: true }) })

  return (
    <>
      <div className="waiting-body" tabIndex={0}>
        {request.subagent && (
          <p className="muted">For the subagent {printable(request.subagent.title ?? request.subagent.sessionId)}.</p>
        )}
        {escalation && isNarrow(escalation) ? (
          <p className="callout warn">
            It wants to {printable(describeOpening(escalation))}, inside the sandbox. Why:{" "}
            {printable(escalation.justification)}
          </p>
        ) : escalation ? (
          <p className="callout bad">
            It would run once{" "}
            {escalation.mode === "danger-full-access" ? "with no sandbox" : `in a wider sandbox (${escalation.mode})`}.
            The agent says: {printable(escalation.justification)}
          </p>
        ) : (
          <p className="muted">{reason ? `Why: ${printable(reason)}` : causes[cause]}</p>
        )}
        {preview?.title && <p className="label">{printable(preview.title)}</p>}
        {preview?.kind === "diff" ? <Diff text={preview.text} /> : preview && <Code text={verbatim(preview.text)} />}
        {preview ? (
          <Fold className="aside" summary="All arguments">
            <Arguments value={request.arguments} />
          </Fold>
        ) : (
          <Arguments value={request.arguments} />
        )}
        {grant && (
          <p className="muted">
            Allowing it for this session grants <code>{printable(grant.join(", "))}</code>
          </p>
        )}
      </div>
      <YesOrNo yes={yes} no={(feedback) => reply({ outcome: "rejected", feedback })} />
    </>
  )
}
