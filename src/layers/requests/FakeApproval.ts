import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { Approval, type ApprovalAnswer, type ApprovalRequest, type Deferral } from "../../services/Approval.js"
import { awaited, type Eventual } from "../shared/effect/awaited.js"

export interface FakeApproval {
  readonly layer: Layer.Layer<Approval>
  /** Every request that reached the answerer. */
  readonly requests: ReadonlyArray<ApprovalRequest>
}

type Reply = ApprovalAnswer | Deferral

/** A scripted person. By default they refuse everything. */
export const make = (
  answer: Reply | ((request: ApprovalRequest) => Eventual<Reply>) = {
    outcome: "rejected"
  }
): FakeApproval => {
  const requests: Array<ApprovalRequest> = []
  const layer = Approval.layer((request) =>
    Effect.suspend(() => {
      requests.push(request)
      const given = typeof answer === "function" ? answer(request) : answer
      return awaited<Reply>(given)
    })
  )
  return { layer, requests }
}
