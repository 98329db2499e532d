import * as Effect from "effect/Effect"
import type { HookOutcome } from "../protocol.js"
import { listen, type Listening } from "./listen.js"
import { notifyIf } from "./notifications.js"

const refusalIn = ({ decision, reason, stop }: HookOutcome): string | undefined => (decision === "deny" ? reason : stop)

const onStart = listen(
  "agent/session-start",
  (engine, session, { source }) =>
    Effect.gen(function* () {
      // After a change of preset, only the new preset's listeners are called, and only its hooks have yet to start.
      const sets = engine.setsOf(session).filter(({ started }) => !started.has(session))
      if (sets.length === 0) return
      for (const { started } of sets) started.add(session)
      const outcome = yield* engine.fire(session, { kind: "start", source }, sets)
      if (session.parent === undefined) {
        engine.stateOf(session).halt ??= outcome.stop
        yield* engine.applyEnvFiles()
      }
      yield* Effect.forEach(engine.messagesOf(outcome), (message) => session.inject(message))
      if (outcome.firstPrompt) yield* session.followup(outcome.firstPrompt)
    }),
  { inEverySet: true }
)

const onEnd = listen("agent/session-end", (engine, session, { reason }) =>
  Effect.asVoid(engine.fire(session, { kind: "end", reason }))
)

const onExpansion = listen("command/expand", (engine, session, command) =>
  Effect.map(engine.fire(session, { kind: "expansion", ...command }), (outcome) => ({
    block: refusalIn(outcome),
    context: engine.messagesOf(outcome)
  }))
)

const beforeCompaction = listen("compaction/start", (engine, session, compaction) =>
  Effect.map(engine.fire(session, { kind: "compacting", ...compaction }), (outcome) => ({
    block: refusalIn(outcome)
  }))
)

const afterCompaction = listen("compaction/end", (engine, session, compaction) =>
  engine.fire(session, { kind: "compacted", ...compaction }).pipe(
    Effect.tap(() => engine.applyEnvFiles()),
    Effect.map((outcome) => ({ context: engine.messagesOf(outcome) }))
  )
)

const onInstructions = listen("instructions/loaded", (engine, session, file) =>
  Effect.asVoid(engine.fire(session, { kind: "instructions", ...file }))
)

const onElicitation = listen("mcp/elicitation", (engine, session, request) =>
  Effect.gen(function* () {
    const { elicitation } = yield* engine.fire(session, { kind: "elicitation", ...request })
    const notification = { type: "elicitation_dialog", message: `${request.server} needs your input` }
    if (elicitation === undefined) yield* notifyIf(engine, session, notification, 0, () => true)
    return elicitation
  })
)

const afterElicitation = listen("mcp/elicitation-result", (engine, session, answer) =>
  Effect.map(engine.fire(session, { kind: "elicited", ...answer }), ({ elicitation }) =>
    elicitation?.action === "accept"
      ? { action: "accept" as const, content: elicitation.content ?? answer.content }
      : elicitation
  )
)

export const sessionListeners: ReadonlyArray<Listening> = [
  onStart,
  onEnd,
  onExpansion,
  beforeCompaction,
  afterCompaction,
  onInstructions,
  onElicitation,
  afterElicitation
]
