import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { pluginMessage, type Usage, type UserMessage, userMessage } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import {
  Session,
  type SessionHandle,
  type StopReason,
  type TurnError,
  type TurnResult
} from "../../../services/Session.js"
import { is } from "../../../services/SessionEvent.js"
import { Sessions } from "../../../services/Sessions.js"
import { ToolError } from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { ownEvents } from "../../shared/background/events.js"
import { describeError } from "../../shared/text/describeError.js"
import { didYouMean } from "../../shared/text/suggest.js"
import { asAgentType } from "./agentTypes.js"
import { type Config, modelOf } from "./config.js"

export interface Report {
  readonly sessionId: string
  readonly output: string
  readonly stopReason: StopReason | "error"
  readonly diagnostic?: string | undefined
  readonly turn?: TurnResult | undefined
  /** A background subagent asked for an approval that nobody answered in time. */
  readonly expired?: boolean | undefined
  /** The totals of the child's own turn, if it ran to an end. */
  readonly totals?: { readonly usage: Usage; readonly toolCalls: number } | undefined
}

const briefing = ({ permissions }: SessionHandle): string =>
  "You are now a subagent, with a task from another agent. That agent gets only your final message, so put " +
  "everything that it needs there. " +
  (permissions.approval === "ask"
    ? "Nobody can answer a question, but a call that needs approval is put to the person. "
    : "Nobody can answer a question or approve a call, and you cannot widen your permissions. ") +
  "If something stops you, say what it was."

/** The same call always has the same child, so that it is found again after a wait or a restart. */
export const childIdOf = (parentId: string, callId: string): string =>
  createHash("sha256")
    .update(`${parentId} ${callId}`)
    .digest("hex")
    .replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5")

const tooDeep = (maxDepth: number): ToolError =>
  new ToolError({ code: "TOO_DEEP", message: `Subagents may nest ${maxDepth} deep (maxDepth). Do this yourself.` })

/** A misspelt `deny` would leave the subagent the very tool that it was to lose. */
const warnOfMisspelt = (
  named: ReadonlyArray<string>,
  { tools, parent }: SessionHandle
): Effect.Effect<void, never, Notices> => {
  const names = tools.map(({ name }) => name)
  const mayBeUnlisted = (name: string): boolean => name.startsWith("mcp__") && names.includes("tool_search")
  // Check only in a root session, since a subagent's list of tools is already filtered.
  const unknown = parent === undefined ? named.filter((name) => !names.includes(name) && !mayBeUnlisted(name)) : []
  const warn = (name: string): Effect.Effect<void, never, Notices> =>
    Notices.warn(`tool-subagent: toolFilter names "${name}", which is not a tool here.${didYouMean(name, names)}`)
  return Effect.forEach(unknown, warn, { discard: true })
}

/** Opens the current call's child, which closes with the scope. `asks` is its approval policy if the row has `ask`. */
export const openChild = (
  config: Config,
  {
    description: title,
    subagent_type: type
  }: { readonly description: string; readonly subagent_type?: string | undefined },
  asks: "ask" | "defer"
): Effect.Effect<SessionHandle, ToolError, Session | Sessions | Notices | ToolCall | Scope.Scope> =>
  Effect.gen(function* () {
    const parent = yield* Session
    const { maxDepth, persona, toolFilter } = config
    if (typeof maxDepth === "number" && (parent.header.delegationDepth ?? 0) >= maxDepth) {
      return yield* tooDeep(maxDepth)
    }
    // A listener may have given this call a narrower sandbox than the session's.
    const { confinement, callId } = yield* ToolCall
    const { mode: sandbox } = yield* confinement
    const model = modelOf(config, parent.model)
    yield* warnOfMisspelt([...(toolFilter?.allow ?? []), ...(toolFilter?.deny ?? [])], parent)
    const fork = config.provider === "fork"
    const id = childIdOf(parent.id, callId)
    const approval = config.approval === "ask" ? asks : undefined
    const options = { id, fork, title, model, sandbox, persona, toolFilter, approval }
    const sessions = yield* Sessions
    return yield* Effect.catchIf(
      sessions.delegate(parent, fork ? options : yield* asAgentType(type, options)),
      // Someone else loaded the child while this call was waiting.
      (error) => error._tag === "SessionError" && error.reason === "already-open",
      () => Effect.acquireRelease(sessions.revive(id), (child) => child.close())
    )
  }).pipe(
    Effect.mapError((error) => {
      if (error._tag === "ToolError") return error
      const code = error._tag === "SessionError" && error.reason === "too-deep" ? "TOO_DEEP" : "SUBAGENT_FAILED"
      return new ToolError({ code, message: error.message })
    })
  )

/** Tells the plugins and the child that it starts, unless an earlier run of the call did. */
export const brief = ({ provider }: Config, child: SessionHandle): Effect.Effect<void, TurnError, Session> =>
  Effect.gen(function* () {
    if (ownEvents(child).some(is("turn/start"))) return
    yield* (yield* Session).emit("subagent/start", { child, provider })
    yield* child.inject(pluginMessage("tool-subagent", briefing(child)))
  })

/** A message from the parent. Its id makes a repeat harmless. */
export const taskMessage = (parent: SessionHandle, id: string, text: string): UserMessage => ({
  ...userMessage(text, { kind: "delegation", parentSession: parent.id }),
  id
})

export const failedReport = (sessionId: string, error: unknown): Report => ({
  sessionId,
  output: "",
  stopReason: "error",
  diagnostic: describeError(error)
})

export const reportOf = (child: SessionHandle, turn: TurnResult): Report => ({
  sessionId: child.id,
  output: turn.text,
  stopReason: turn.stopReason,
  diagnostic: turn.stopMessage,
  turn,
  totals: { usage: turn.usage, toolCalls: ownEvents(child).filter(is("tool/call")).length }
})

/** What the parent's model reads. An unfinished answer says so first. */
export const describeReport = ({ output, stopReason, diagnostic }: Report): string => {
  if (stopReason === "completed") return output === "" ? "The subagent finished without a word." : output
  const stopped = `The subagent did not finish (${stopReason})${diagnostic === undefined ? "." : `: ${diagnostic}`}`
  return output === "" ? stopped : `${stopped}\nIts last words:\n${output}`
}
