import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { isWider } from "../../../services/Permissions.js"
import { Registry } from "../../../services/Registry.js"
import { RequestDesk, type RequestError } from "../../../services/Requests.js"
import { Session, type SessionHandle, type TurnError, type TurnResult } from "../../../services/Session.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import { Sessions } from "../../../services/Sessions.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { afterBackground } from "../../shared/background/afterBackground.js"
import { Answered, nextEvent, ParkedTask } from "../../shared/background/events.js"
import type { Config } from "./config.js"
import { brief, childIdOf, failedReport, type Report, reportOf, taskMessage } from "./delegation.js"

type Turn = Effect.Effect<TurnResult, TurnError | RequestError>

/**
 * Waits for the child's own subagents. It waits through their requests only if the host has an inbox to answer them.
 */
const afterOwnSubagents = (child: SessionHandle): Effect.Effect<TurnResult | undefined, TurnError> =>
  Effect.gen(function* () {
    const hasInbox = Option.isSome(yield* Effect.serviceOption(RequestDesk))
    for (;;) {
      const seq = child.log.length
      const turn = yield* afterBackground(child)
      if (!hasInbox || !turn?.waiting?.some(({ sessionId }) => sessionId !== child.id)) return turn
      yield* nextEvent(child, seq, [ParkedTask.type, Answered.type])
    }
  })

/**
 * Runs the child's task, and puts its approvals to the parent's person, one at a time. It is run again from its start
 * after a wait: the child then has the task already, and the parent's log has the answer. `subagent/end` follows
 * `subagent/start` however the task ends.
 */
export const runChild = (
  config: Config,
  child: SessionHandle,
  prompt: string
): Effect.Effect<Report, never, Session | ToolCall> =>
  Effect.gen(function* () {
    const parent = yield* Session
    const call = yield* ToolCall
    const subagent = { sessionId: child.id, ...(child.title !== undefined && { title: child.title }) }
    let relaying = false

    // Runs the turn in another fiber, since interrupting this one would log the turn as cancelled by a person.
    const apart = (turn: Turn): Turn => Effect.flatMap(Effect.forkIn(turn, child.scope), Fiber.join)
    const relayAll = (ended: TurnResult): Turn =>
      Effect.gen(function* () {
        const waitsForOwn = config.wake === true && ended.stopReason === "completed"
        const turn = (waitsForOwn ? yield* afterOwnSubagents(child) : undefined) ?? ended
        const open = turn.waiting?.[0]
        if (open?.kind !== "approval" || open.sessionId !== child.id) return turn
        relaying = true
        const answer = yield* parent.requests.relay({ ...open.request, subagent: open.request.subagent ?? subagent })
        relaying = false
        return yield* relayAll(yield* apart(child.answer(open.id, answer)))
      })
    const end = (exit: Exit.Exit<TurnResult, unknown>): Effect.Effect<unknown> =>
      relaying && call.paused === true
        ? Effect.void
        : endChild(config, parent, child, Exit.isSuccess(exit) ? exit.value : undefined)

    const task = taskMessage(parent, `${child.id}-task`, prompt)
    // A listener may have narrowed the call's sandbox while the call was waiting.
    const { mode: sandbox } = yield* call.confinement
    const narrowed = isWider(child.permissions.sandbox, sandbox)
    return yield* brief(config, child).pipe(
      Effect.zipRight(narrowed ? child.setPermissions({ sandbox }) : Effect.void),
      Effect.zipRight(apart(child.prompt(task, { messageId: task.id }))),
      Effect.flatMap(relayAll),
      Effect.onExit(end),
      Effect.match({ onFailure: (error) => failedReport(child.id, error), onSuccess: (turn) => reportOf(child, turn) })
    )
  })

export const endChild = (
  { provider }: Config,
  parent: SessionHandle,
  child: SessionHandle,
  turn?: TurnResult
): Effect.Effect<unknown> =>
  Effect.zipRight(
    child.cancel({ cause: "parent" }),
    parent.emit("subagent/end", { child, provider, ...(turn && { turn }) })
  )

const hasOpenTurn = (events: ReadonlyArray<SessionEvent>): boolean =>
  events.findLast(({ type }) => type === "turn/start" || type === "turn/end")?.type === "turn/start"

/** The children of the last turn's calls that ended with no report. */
const unreported = ({ id, log, header }: SessionHandle, toolName: string): Array<string> =>
  log
    .slice(Math.max(log.findLastIndex(is("turn/start")), header.seedLength ?? 0))
    .filter(is("tool/result"))
    .filter(({ data }) => data.message.name === toolName && data.message.isError && data.meta === undefined)
    .map(({ data }) => childIdOf(id, data.message.callId))

/**
 * A call that waits has no fiber to clean up after it. If it never goes on, as after a Stop, a crash or a new deny
 * rule, its stored child would wait for good. This closes that child's turn.
 */
export const closeAbandoned = (
  config: Config,
  toolName: string
): Effect.Effect<void, never, Registry | Sessions | Scope.Scope> =>
  Effect.gen(function* () {
    const sessions = yield* Sessions
    const close = (parent: SessionHandle, id: string): Effect.Effect<void> =>
      Effect.gen(function* () {
        if (!hasOpenTurn((yield* sessions.read(id)).events) || parent.status === "closed") return
        const child = yield* sessions.revive(id)
        yield* Effect.ensuring(endChild(config, parent, child), child.close())
      }).pipe(Effect.ignore)
    const closeAll = (parent: SessionHandle, ids: ReadonlyArray<string>): Effect.Effect<void> =>
      Effect.forEach(ids, (id) => close(parent, id), { discard: true })

    yield* Registry.on("agent/turn-end", () =>
      Effect.flatMap(Session, (parent) => closeAll(parent, unreported(parent, toolName)))
    )
    yield* Registry.on("agent/session-start", ({ source }) =>
      Effect.flatMap(Session, (parent) => {
        const ids = source === "resume" ? unreported(parent, toolName) : []
        if (ids.length === 0) return Effect.void
        // A child can be loaded only once its parent has opened, which `revive` waits for.
        const opened = Effect.zipRight(sessions.revive(parent.id), closeAll(parent, ids))
        return Effect.asVoid(Effect.forkIn(Effect.interruptible(opened), parent.scope))
      })
    )
  })
