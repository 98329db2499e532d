import * as Effect from "effect/Effect"
import type { ApprovalRequest } from "../../../services/Approval.js"
import { toContent } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import type { SessionHandle } from "../../../services/Session.js"
import * as SessionEvent from "../../../services/SessionEvent.js"
import { merge } from "../merge.js"
import type { HookOutcome } from "../protocol.js"
import type { HookEngine } from "./HookEngine.js"
import { listen, type Listening } from "./listen.js"
import { homeNameOf } from "./mcpNames.js"
import { notifyIf } from "./notifications.js"

const isOpen = (session: SessionHandle, { id }: ApprovalRequest): boolean =>
  !session.log.some((event) => SessionEvent.is(event, "approval/decided") && event.data.id === id)

/** Applies settings rules that name an MCP tool without Bridle's hash. The pipeline applies all other rules. */
const byHomeName = (engine: HookEngine, session: SessionHandle, name: string): Effect.Effect<HookOutcome> =>
  Effect.map(homeNameOf(session, name), (home) => {
    const rules = home === name ? [] : engine.setsOf(session).flatMap(({ loaded }) => loaded.rules)
    const verdicts = rules
      .filter(({ rule }) => rule === home)
      .map(({ kind, file }) => ({ decision: kind, reason: `The ${kind} rule ${home} in ${file} covers this call.` }))
    return merge(verdicts)
  })

const beforeCalls = listen(
  "tools/pre-execute",
  (engine, session, call) =>
    Effect.gen(function* () {
      const outcome = merge([
        yield* byHomeName(engine, session, call.name),
        yield* engine.fire(session, { kind: "call", call })
      ])
      const { decision, reason, output } = outcome
      const state = engine.stateOf(session)
      if (call.caller === undefined) state.idleBlocks = 0
      if (output !== undefined && decision === "allow") state.answers.set(call.callId, output)
      return { decision, reason, arguments: outcome.arguments, context: engine.messagesOf(outcome) }
    }),
  // Last, so that hooks judge the arguments as other plugins have left them.
  { last: true }
)

const inPlaceOfCalls = listen("tools/execute", (engine, session, { call, next }) => {
  const answer = engine.stateOf(session).answers.get(call.callId)
  return answer === undefined ? next : Effect.succeed({ content: toContent(answer), isError: false })
})

const onApprovals = listen("approval/request", (engine, session, request) =>
  Effect.gen(function* () {
    const { callId, toolName: name, cause } = request
    const call = { callId, name, arguments: request.arguments }
    // If a listener, such as a hook, asked for this approval, a person must give it and no hook may.
    const outcome = cause === "listener" ? {} : yield* engine.fire(session, { kind: "approval", call })
    if (outcome.interrupt) yield* session.cancel({ cause: "hook" })
    if (outcome.decision === "deny") return { outcome: "rejected", feedback: outcome.reason } as const
    if (outcome.decision === "allow" && cause !== "escalation") {
      return { outcome: "allowed-once", arguments: outcome.arguments } as const
    }
    if (outcome.decision === "allow") {
      yield* Notices.warn("A PermissionRequest hook's allow is ignored: only a person lets a call leave the sandbox.")
    }
    const message = `Bridle needs your permission to use ${name}`
    // The delay skips the notification when there is nobody to ask, since that request closes at once.
    yield* notifyIf(engine, session, { type: "permission_prompt", message }, "300 millis", () =>
      isOpen(session, request)
    )
    return undefined
  })
)

const afterCalls = listen("tools/post-execute", (engine, session, finished) =>
  Effect.map(engine.fire(session, { kind: "result", ...finished }), (outcome) => {
    engine.stateOf(session).answers.delete(finished.call.callId)
    const block = outcome.decision === "deny" ? outcome.reason : undefined
    return { block, content: outcome.output, context: engine.messagesOf(outcome) }
  })
)

const afterBatches = listen("tools/batch-end", (engine, session, { calls }) =>
  Effect.map(engine.fire(session, { kind: "batch", calls }), (outcome) => {
    engine.stateOf(session).pending.push(...engine.messagesOf(outcome))
  })
)

export const toolListeners: ReadonlyArray<Listening> = [
  beforeCalls,
  inPlaceOfCalls,
  onApprovals,
  afterCalls,
  afterBatches
]
