import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { pluginMessage, type Usage, userMessage } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import { Session, type SessionHandle, type StopReason, type TurnResult } from "../../../services/Session.js"
import { Sessions } from "../../../services/Sessions.js"
import { ToolError } from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { describeError } from "../../shared/text/describeError.js"
import { didYouMean } from "../../shared/text/suggest.js"
import { type Config, modelOf } from "./config.js"

export interface Report {
  readonly sessionId: string
  readonly output: string
  readonly stopReason: StopReason | "error"
  readonly diagnostic?: string | undefined
  /** Of the child's own turn, if it ran to an end. */
  readonly totals?: { readonly usage: Usage; readonly toolCalls: number } | undefined
}

const briefing =
  "You are now a subagent, with one task from another agent. That agent gets only your final message, so put " +
  "everything that it needs there. Nobody can answer a question or approve a call, and you cannot widen your " +
  "permissions: if something stops you, say what it was."

const tooDeep = (maxDepth: number): ToolError =>
  new ToolError({ code: "TOO_DEEP", message: `Subagents may nest ${maxDepth} deep (maxDepth). Do this yourself.` })

/** A misspelt `deny` would leave the subagent the very tool that it was to lose. */
const warnOfMisspelt = (
  named: ReadonlyArray<string>,
  { tools, parent }: SessionHandle
): Effect.Effect<void, never, Notices> => {
  const names = tools.map(({ name }) => name)
  const mayBeUnlisted = (name: string): boolean => name.startsWith("mcp__") && names.includes("tool_search")
  // A subagent's own list is already filtered.
  const unknown = parent === undefined ? named.filter((name) => !names.includes(name) && !mayBeUnlisted(name)) : []
  const warn = (name: string): Effect.Effect<void, never, Notices> =>
    Notices.warn(`tool-subagent: toolFilter names "${name}", which is not a tool here.${didYouMean(name, names)}`)
  return Effect.forEach(unknown, warn, { discard: true })
}

/** Opens the child, which lives as long as the scope. */
export const openChild = (
  config: Config,
  title: string
): Effect.Effect<SessionHandle, ToolError, Session | Sessions | Notices | ToolCall | Scope.Scope> =>
  Effect.gen(function* () {
    const parent = yield* Session
    const { maxDepth, persona, toolFilter } = config
    if (typeof maxDepth === "number" && (parent.header.delegationDepth ?? 0) >= maxDepth) {
      return yield* tooDeep(maxDepth)
    }
    // A listener may have held this very call to less than the session has.
    const { mode: sandbox } = yield* (yield* ToolCall).confinement
    const model = modelOf(config, parent.model)
    yield* warnOfMisspelt([...(toolFilter?.allow ?? []), ...(toolFilter?.deny ?? [])], parent)
    const fork = config.provider === "fork"
    return yield* (yield* Sessions).delegate(parent, { fork, title, model, sandbox, persona, toolFilter })
  }).pipe(
    Effect.mapError((error) => {
      if (error._tag === "ToolError") return error
      const code = error._tag === "SessionError" && error.reason === "too-deep" ? "TOO_DEEP" : "SUBAGENT_FAILED"
      return new ToolError({ code, message: error.message })
    })
  )

/** Runs the child's one turn. `subagent/end` follows `subagent/start` however that ends. */
export const runChild = (
  { provider }: Config,
  child: SessionHandle,
  prompt: string
): Effect.Effect<Report, never, Session> =>
  Effect.gen(function* () {
    const parent = yield* Session
    const turn = Effect.gen(function* () {
      yield* parent.emit("subagent/start", { child, provider })
      yield* child.inject(pluginMessage("tool-subagent", briefing))
      // Not in this fiber, whose interruption would log the turn as cancelled by a person.
      const running = child.prompt(userMessage(prompt, { kind: "delegation", parentSession: parent.id }))
      return yield* Fiber.join(yield* Effect.forkIn(running, child.scope))
    })
    const end = (exit: Exit.Exit<TurnResult, unknown>): Effect.Effect<unknown> =>
      Effect.zipRight(
        child.cancel({ cause: "parent" }),
        parent.emit("subagent/end", { child, provider, ...(Exit.isSuccess(exit) && { turn: exit.value }) })
      )
    const sessionId = child.id
    return yield* Effect.match(Effect.onExit(turn, end), {
      onFailure: (error): Report => ({ sessionId, output: "", stopReason: "error", diagnostic: describeError(error) }),
      onSuccess: ({ text, stopReason, stopMessage, usage }) => ({
        sessionId,
        output: text,
        stopReason,
        diagnostic: stopMessage,
        totals: {
          usage,
          toolCalls: child.log.slice(child.header.seedLength).filter(({ type }) => type === "tool/call").length
        }
      })
    })
  })

/** What the parent's model reads. An unfinished answer says so first. */
export const describeReport = ({ output, stopReason, diagnostic }: Report): string => {
  if (stopReason === "completed") return output === "" ? "The subagent finished without a word." : output
  const stopped = `The subagent did not finish (${stopReason})${diagnostic === undefined ? "." : `: ${diagnostic}`}`
  return output === "" ? stopped : `${stopped}\nIts last words:\n${output}`
}
