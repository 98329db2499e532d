import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { Approval, type ApprovalAnswer, type ApprovalRequest } from "../../services/Approval.js"

export interface FakeApproval {
  readonly layer: Layer.Layer<Approval>
  /** Every request that reached the answerer. */
  readonly requests: ReadonlyArray<ApprovalRequest>
}

/** A scripted person. By default they refuse everything. */
export const make = (
  answer: ApprovalAnswer | ((request: ApprovalRequest) => ApprovalAnswer | Effect.Effect<ApprovalAnswer>) = {
    outcome: "rejected"
  }
): FakeApproval => {
  const requests: Array<ApprovalRequest> = []
  const layer = Approval.layer((request) =>
    Effect.suspend(() => {
      requests.push(request)
      const given = typeof answer === "function" ? answer(request) : answer
      return Effect.isEffect(given) ? given : Effect.succeed(given)
    })
  )
  return { layer, requests }
}
