import * as Effect from "effect/Effect"
import type { FinishedCall } from "../../../services/ExtensionPoints.js"
import type { ToolCallBlock } from "../../../services/Message.js"
import { isDurable } from "../../../services/Pending.js"
import type { StoreError } from "../../../services/SessionStore.js"
import type { Outcome } from "../../../services/Tool.js"
import { emit } from "../emit.js"
import { cutShort, logResult } from "../log/closeOpenWork.js"
import type { ActiveTurn, SessionRuntime } from "../SessionRuntime.js"
import type { RawCall } from "./Call.js"
import { finishedEarlier, resumeCall } from "./resumeCall.js"
import { runCall } from "./runCall.js"

/** Neighbours that are all concurrency-safe form one group. Any other call is a group by itself. */
const groupsOf = ({ composition }: SessionRuntime, calls: ReadonlyArray<RawCall>): Array<Array<RawCall>> => {
  const groups: Array<Array<RawCall>> = []
  let open: Array<RawCall> | undefined
  for (const call of calls) {
    const safe = composition.tool(call.name)?.value.concurrencySafe === true
    if (safe && open) open.push(call)
    else groups.push([call])
    open = safe ? groups.at(-1) : undefined
  }
  return groups
}

/** Whether all running calls are waiting for a person and can go on from the log, so that the turn can pause. */
export const allCallsWait = ({ log, host }: SessionRuntime, { group, finished }: ActiveTurn): boolean => {
  const { pending, openCalls } = log.state
  if (group === undefined || pending.requests.length === 0) return false
  const underWay = group
    .filter(({ callId }) => openCalls.has(callId) && !finished.has(callId))
    .slice(0, host.settings.limits.parallelToolCalls)
  const waits = ({ callId }: Pick<RawCall, "callId">): boolean =>
    pending.requests.some((open) => open.callId === callId && isDurable(open))
  return underWay.length > 0 && underWay.every(waits)
}

/** Runs those of one reply's calls that have no result yet, and logs their results in call order. */
export const runCalls = (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  blocks: ReadonlyArray<ToolCallBlock>
): Effect.Effect<unknown, StoreError> => {
  const { log, turns } = runtime
  const { openCalls } = log.state
  const all = blocks.map((block): RawCall => ({ callId: block.id, name: block.name, arguments: block.arguments }))
  const calls = all.filter(({ callId }) => openCalls.has(callId))

  const logFinished = (): void => {
    // While a request is open, log results at once, so that a restart loses none. The history keeps call order.
    const inOrder = log.state.pending.requests.length === 0
    for (const call of calls) {
      const outcome = turn.finished.get(call.callId)
      if (outcome === undefined && inOrder && openCalls.has(call.callId)) return
      if (outcome === undefined) continue
      turn.finished.delete(call.callId)
      logResult(log, call, outcome)
    }
  }
  const finished = new Map<string, FinishedCall>()
  const run = (call: RawCall): Effect.Effect<void, StoreError> =>
    Effect.map((openCalls.get(call.callId)?.stage === "asked-for" ? runCall : resumeCall)(runtime, call), (done) => {
      finished.set(call.callId, done)
      turn.finished.set(call.callId, done.outcome)
      logFinished()
      turns.pauseIfWaiting()
    })

  const groups = groupsOf(runtime, calls)
  const runFrom = (position: number): Effect.Effect<unknown, StoreError> => {
    const group = (turn.group = groups[position])
    if (group === undefined) {
      const results = all.map((call) => finished.get(call.callId) ?? finishedEarlier(runtime, call))
      return emit(runtime, "tools/batch-end", { calls: results })
    }
    const [only] = group
    const concurrency = Math.min(group.length, runtime.host.settings.limits.parallelToolCalls)
    const running = only && group.length === 1 ? run(only) : Effect.forEach(group, run, { concurrency })
    return Effect.flatMap(running, () => runFrom(position + 1))
  }
  return runFrom(0)
}

/** A call that a plugin makes itself. */
export const runPluginCall = (runtime: SessionRuntime, call: RawCall): Effect.Effect<Outcome, StoreError> =>
  runCall(runtime, call).pipe(
    Effect.map(({ outcome }) => outcome),
    Effect.onExit((exit) =>
      Effect.sync(() => {
        const open = runtime.log.state.openCalls.get(call.callId)
        if (open === undefined) return
        logResult(
          runtime.log,
          call,
          exit._tag === "Success" ? exit.value : cutShort(open, runtime.interruption ?? "withdrawn")
        )
      })
    ),
    Effect.tap(() => runtime.log.flushIfIdle())
  )
