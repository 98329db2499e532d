/** What the session asks, and remembers, about a host that is not on its allow-list. */
import * as Effect from "effect/Effect"
import type { ApprovalRequest } from "../../../services/Approval.js"
import type { Escalation, Subject } from "../../../services/Permissions.js"
import type { AskToReach } from "../../../services/Shell.js"
import { isListed, listInForce, parseEndpoint, tidyList } from "../../shared/network/allowList.js"
import { logKnobs } from "../permissionChanges.js"
import { requestApproval } from "../pipeline/approvalGate.js"
import type { SessionRuntime } from "../SessionRuntime.js"

type HostQuestion = Pick<ApprovalRequest, "cause" | "reason"> & { readonly escalation: Escalation }

const questionAbout = (host: string): HostQuestion => {
  const justification = "It is not on this session's allow-list."
  return {
    cause: "escalation",
    reason: `reach ${host}: ${justification}`,
    escalation: { mode: "danger-full-access", justification, host }
  }
}

const reachedBy = (subject: Subject | undefined): string | undefined =>
  subject?.kind === "labels" ? subject.reaches : undefined

/** Whether the session has an allow-list and this call names a host, so that the list decides about it. */
export const keepsToList = ({ handle }: SessionRuntime, subject: Subject | undefined): boolean =>
  reachedBy(subject) !== undefined && listInForce(handle.permissions) !== undefined

/** The question for a call that names its host up front, as web tools do. `undefined` if the host is allowed. */
export const hostQuestion = (runtime: SessionRuntime, subject: Subject | undefined): HostQuestion | undefined => {
  const host = reachedBy(subject)
  const list = host === undefined ? undefined : listInForce(runtime.handle.permissions)
  if (host === undefined || list === undefined) return undefined
  const target = parseEndpoint(host)
  return target !== undefined && isListed(list, target) ? undefined : questionAbout(host)
}

/** Adds the host to the allow-list. If the list was removed while the question waited, no new one is started. */
export const grantHost = ({ log, handle }: SessionRuntime, host: string): void => {
  const now = log.state.permissions
  const list = now.allowDomains ?? handle.permissions.allowDomains
  if (list !== undefined) logKnobs(log, { ...now, allowDomains: tidyList([...list, host]) }, "change")
}

/** Asks whether a running command may reach a host. Like the connection, the request does not survive a restart. */
export const askToReach = (
  runtime: SessionRuntime,
  {
    callId,
    name: toolName,
    arguments: args
  }: Pick<ApprovalRequest, "callId" | "arguments"> & { readonly name: string },
  subject: Subject | undefined,
  host: string
): ReturnType<AskToReach> =>
  Effect.gen(function* () {
    if (runtime.handle.permissions.approval === "never") return "refused"
    const preview = subject?.kind === "command" ? ({ kind: "command", text: subject.command } as const) : undefined
    const asked = { id: crypto.randomUUID(), callId, toolName, arguments: args, preview, ...questionAbout(host) }
    const answer = yield* requestApproval(runtime, asked, { durable: false })
    if (answer.outcome !== "allowed-once" || runtime.handle.permissions.network === "off") return "refused"
    if (answer.grant !== true) return "call"
    grantHost(runtime, host)
    return "session"
  }).pipe(Effect.orElseSucceed(() => "refused" as const))
