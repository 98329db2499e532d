import type { ReactNode } from "react"
import { printable } from "../../../layers/shared/text/printable.js"
import { noExpiry, type Waiting } from "../../../services/Waiting.js"
import { Contained, roughly } from "../ui/parts.js"
import { AskedContext } from "./answers.js"
import { ApprovalForm } from "./ApprovalForm.js"
import { PlanForm } from "./PlanForm.js"
import { QuestionsForm } from "./QuestionsForm.js"
import { RunForm } from "./RunForm.js"
import { ServerForm } from "./ServerForm.js"

const partsOf = (waiting: Waiting): readonly [title: string, form: ReactNode] => {
  switch (waiting.kind) {
    case "approval":
      return [`Allow ${waiting.request.toolName}?`, <ApprovalForm key="form" request={waiting.request} />]
    case "run":
      return [
        `Run ${waiting.request.name} (${waiting.request.packageId})?`,
        <RunForm key="form" request={waiting.request} />
      ]
    case "questions": {
      const [question, second] = waiting.questions
      if (question?.form !== undefined) {
        const place = { id: waiting.sessionId, key: waiting.id }
        return [
          `${question.header} asks`,
          <ServerForm key={waiting.id} path={place} lead={question} fields={waiting.questions.slice(1)} />
        ]
      }
      if (question?.intent === undefined || second !== undefined)
        return ["The agent asks", <QuestionsForm key="form" waiting={waiting} />]
      const path = { id: waiting.sessionId, key: waiting.id }
      return [
        "Review the plan",
        <PlanForm key="form" path={path} question={question} approve={question.intent.approve} />
      ]
    }
  }
}

interface WaitingCardProps {
  readonly waiting: Waiting
  /** How many more wait behind it. */
  readonly behind?: number
  /** Where it comes from. */
  readonly children?: ReactNode
}

export const WaitingCard = ({ waiting, behind = 0, children }: WaitingCardProps): ReactNode => {
  const [title, form] = partsOf(waiting)
  return (
    <section className="card waiting" aria-label={title}>
      <header>
        <h2>{printable(title)}</h2>
        {children}
        <span className="muted expiry">
          {[
            behind > 0 && `${behind} more waiting`,
            waiting.expiresAt !== noExpiry &&
              `expires in ${roughly(waiting.expiresAt - Date.now()) ?? "under a minute"}`
          ]
            .filter(Boolean)
            .join(" · ")}
        </span>
      </header>
      <AskedContext value={{ ...waiting, title }}>
        <Contained>{form}</Contained>
      </AskedContext>
    </section>
  )
}
