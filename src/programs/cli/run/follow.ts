import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { SessionHandle } from "../../../services/Session.js"
import { type CoreEventData, is, isDelta, type LiveEvent } from "../../../services/SessionEvent.js"
import { printAside, printJson } from "../output.js"
import { describeUnasked } from "../render/describe.js"
import { progressOf } from "../render/progress.js"

const show = (event: LiveEvent, json: boolean): Effect.Effect<void> => {
  if (json) return isDelta(event) ? Effect.void : printJson(event)
  const line = progressOf(event)
  return line === undefined ? Effect.void : printAside(line.text, line.style)
}

/** Give it the session's events in order. For each call that nobody could be asked about, it prints what would allow it. */
const hintsFor = (session: SessionHandle): ((event: LiveEvent) => Effect.Effect<void>) => {
  const asked = new Map<string, CoreEventData<"approval/asked">>()
  return (event) => {
    if (is(event, "approval/asked")) asked.set(event.data.id, event.data)
    if (!is(event, "approval/decided")) return Effect.void
    const request = asked.get(event.data.id)
    const { outcome } = event.data
    const unasked = outcome === "unavailable" || (outcome === "rejected" && session.permissions.approval === "never")
    return request && unasked ? printAside(describeUnasked(request), "yellow") : Effect.void
  }
}

/** A subagent has its parent's rules, so the same flags would help it. */
const hintForSubagents = ({ registry, scope }: SessionHandle): Effect.Effect<void> =>
  Effect.zipRight(
    registry.on("subagent/start", ({ child }) => hintForSubagents(child)),
    registry.on("subagent/end", ({ child }) =>
      Effect.forEach(child.log.slice(child.header.seedLength), hintsFor(child), { discard: true })
    )
  ).pipe(Scope.extend(scope))

/** Prints the session's events from `seq` on. Closing the scope closes the session, and waits for its last event. */
export const follow = (session: SessionHandle, seq: number, json: boolean): Effect.Effect<void, never, Scope.Scope> => {
  const hint = hintsFor(session)
  const printing = Stream.runForEach(session.eventsFrom(seq), (event) =>
    Effect.zipRight(show(event, json), hint(event))
  )
  return Effect.zipLeft(
    hintForSubagents(session),
    Effect.acquireRelease(Effect.forkDaemon(Effect.interruptible(printing)), (fiber) =>
      Effect.zipRight(session.close("other"), Fiber.await(fiber))
    )
  )
}
