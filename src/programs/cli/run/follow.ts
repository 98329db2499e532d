import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { ViewChange } from "../../../layers/shared/view/items.js"
import { SessionView } from "../../../layers/shared/view/SessionView.js"
import type { ViewState } from "../../../layers/shared/view/state.js"
import type { SessionHandle } from "../../../services/Session.js"
import { isDelta, type LiveEvent } from "../../../services/SessionEvent.js"
import { printAside, printJson } from "../output.js"
import { describeUnasked } from "../render/describe.js"
import { type StyledLine, progressOf } from "../render/progress.js"

/** For a call that nobody could be asked about, what would allow it. */
const hintFor = ({ item }: ViewChange, { permissions }: ViewState): StyledLine | undefined => {
  if (item.kind !== "request" || item.waiting.kind !== "approval") return undefined
  const outcome = item.resolution?.outcome
  const unasked = outcome === "unavailable" || (outcome === "rejected" && permissions.approval === "never")
  return unasked ? { text: describeUnasked(item.waiting.request), style: "yellow" } : undefined
}

/** Give it the session's events in order, from `seq` on. */
const printerFor = (
  { header, log }: SessionHandle,
  seq: number,
  withProgress: boolean
): ((event: LiveEvent) => Effect.Effect<void>) => {
  const view = new SessionView(header, log.slice(0, seq))
  return (event) =>
    Effect.forEach(
      view
        .apply(event)
        .flatMap((change) => (withProgress ? progressOf(change) : undefined) ?? hintFor(change, view.state) ?? []),
      ({ text, style }) => printAside(text, style),
      { discard: true }
    )
}

/** A subagent has its parent's rules, so the same flags would help it. */
const hintForSubagents = ({ registry, scope }: SessionHandle): Effect.Effect<void> =>
  Effect.zipRight(
    registry.on("subagent/start", ({ child }) => hintForSubagents(child)),
    registry.on("subagent/end", ({ child }) => {
      const seq = child.header.seedLength ?? 0
      return Effect.forEach(child.log.slice(seq), printerFor(child, seq, false), { discard: true })
    })
  ).pipe(Scope.extend(scope))

/** Prints the session's events from `seq` on. Closing the scope closes the session, and waits for its last event. */
export const follow = (session: SessionHandle, seq: number, json: boolean): Effect.Effect<void, never, Scope.Scope> => {
  const print = printerFor(session, seq, !json)
  const show = (event: LiveEvent): Effect.Effect<void> =>
    json && !isDelta(event) ? Effect.zipRight(printJson(event), print(event)) : print(event)
  const printing = Stream.runForEachChunk(session.eventsFrom(seq), (events) =>
    Effect.forEach(events, show, { discard: true })
  )
  return Effect.zipLeft(
    hintForSubagents(session),
    Effect.acquireRelease(Effect.forkDaemon(Effect.interruptible(printing)), (fiber) =>
      Effect.zipRight(session.close("other"), Fiber.await(fiber))
    )
  )
}
