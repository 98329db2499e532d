import * as Effect from "effect/Effect"
import type { FinishedCall } from "../../../services/ExtensionPoints.js"
import type { ToolCallBlock } from "../../../services/Message.js"
import type { StoreError } from "../../../services/SessionStore.js"
import type { Outcome } from "../../../services/Tool.js"
import { emit } from "../emit.js"
import { interrupted, logResult } from "../log/closeOpenWork.js"
import type { ActiveTurn, SessionRuntime } from "../SessionRuntime.js"
import type { RawCall } from "./Call.js"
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

/** Runs one reply's calls, and logs their results in call order. */
export const runCalls: (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  blocks: ReadonlyArray<ToolCallBlock>
) => Effect.Effect<void, StoreError> = Effect.fnUntraced(function* (runtime, turn, blocks) {
  const calls = blocks.map((block): RawCall => ({ callId: block.id, name: block.name, arguments: block.arguments }))
  let logged = 0
  const run = (call: RawCall): Effect.Effect<FinishedCall, StoreError> =>
    Effect.map(runCall(runtime, call), (finished) => {
      turn.finished.set(call.callId, finished.outcome)
      for (let next = calls[logged]; next !== undefined; next = calls[++logged]) {
        const outcome = turn.finished.get(next.callId)
        if (outcome === undefined) break
        turn.finished.delete(next.callId)
        logResult(runtime.log, next, outcome)
      }
      return finished
    })

  const finished: Array<FinishedCall> = []
  for (const group of groupsOf(runtime, calls)) {
    const concurrency = Math.min(group.length, runtime.host.settings.limits.parallelToolCalls)
    finished.push(...(yield* Effect.forEach(group, run, { concurrency })))
  }
  yield* emit(runtime, "tools/batch-end", { calls: finished })
})

/** A call that a plugin makes itself. */
export const runPluginCall = (runtime: SessionRuntime, call: RawCall): Effect.Effect<Outcome, StoreError> =>
  runCall(runtime, call).pipe(
    Effect.map(({ outcome }) => outcome),
    Effect.onExit((exit) =>
      Effect.sync(() => {
        if (!runtime.log.state.openCalls.has(call.callId)) return
        logResult(runtime.log, call, exit._tag === "Success" ? exit.value : interrupted)
      })
    ),
    Effect.tap(() => runtime.log.flushIfIdle())
  )
