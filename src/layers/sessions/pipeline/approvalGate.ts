import * as Effect from "effect/Effect"
import type { ApprovalRequest } from "../../../services/Approval.js"
import type { JsonObject } from "../../../services/Message.js"
import type { SandboxMode } from "../../../services/Permissions.js"
import type { StoreError } from "../../../services/SessionStore.js"
import type { Interruption, Resolution } from "../../../services/Waiting.js"
import { askListeners, askPerson, type Decision } from "../requests/answerers.js"
import type { SessionRuntime } from "../SessionRuntime.js"

export type Decided = Decision & { readonly cause?: Interruption | undefined }

export const asDecision = (resolution: Resolution): Decided =>
  resolution.outcome === "answered" || resolution.outcome === "approved" ? { outcome: "cancelled" } : resolution

/**
 * Logs the `approval/asked` and `approval/decided` pair, which always closes inside the turn. `sandbox` is logged for
 * the model's own calls, so that they can be resumed from the log.
 */
export const requestApproval = (
  runtime: SessionRuntime,
  asked: Omit<ApprovalRequest, "sessionId">,
  { durable, sandbox }: { readonly durable: boolean; readonly sandbox?: SandboxMode | undefined }
): Effect.Effect<Decided, StoreError> =>
  Effect.suspend((): Effect.Effect<Decided, StoreError> => {
    const { log, handle, requests } = runtime
    if (runtime.turn === undefined) return Effect.succeed({ outcome: "cancelled" })
    const request: ApprovalRequest = { ...asked, sessionId: handle.id }
    let rewritten: JsonObject | undefined

    const screen = Effect.suspend((): Effect.Effect<Resolution | undefined> => {
      if (handle.permissions.approval === "never") return Effect.succeed({ outcome: "rejected" })
      // The listeners have already seen a subagent's request, in the subagent's own session.
      if (request.subagent !== undefined) return Effect.succeed(undefined)
      return Effect.map(askListeners(runtime, request), (decision) => {
        if (decision === undefined) return undefined
        const { arguments: args, ...answer } = decision
        rewritten = args
        return answer
      })
    })
    const open = (): void => log.append("approval/asked", { ...asked, ...(sandbox !== undefined && { sandbox }) })
    return Effect.map(
      requests.ask({ id: request.id, durable, open, screen, ask: askPerson(runtime, request) }),
      (resolution) => ({ ...asDecision(resolution), ...(rewritten && { arguments: rewritten }) })
    )
  })
