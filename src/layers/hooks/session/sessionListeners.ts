import * as Effect from "effect/Effect"
import type { HookOutcome } from "../protocol.js"
import type { Engine } from "./Engine.js"
import { listen, type Listening } from "./listen.js"
import { notifyIf } from "./notifications.js"

const refusalIn = ({ decision, reason, stop }: HookOutcome): string | undefined => (decision === "deny" ? reason : stop)

const onStart = (engine: Engine): Listening =>
  listen(engine, "agent/session-start", ({ source }, session) =>
    Effect.gen(function* () {
      const outcome = yield* engine.fire(session, { kind: "start", source })
      if (session.parent === undefined) {
        engine.stateOf(session).halt = outcome.stop
        yield* engine.applyEnvFiles()
      }
      yield* Effect.forEach(engine.messagesOf(outcome), (message) => session.inject(message))
      if (outcome.firstPrompt) yield* session.followup(outcome.firstPrompt)
    })
  )

const onEnd = (engine: Engine): Listening =>
  listen(engine, "agent/session-end", ({ reason }, session) =>
    Effect.asVoid(engine.fire(session, { kind: "end", reason }))
  )

const onExpansion = (engine: Engine): Listening =>
  listen(engine, "command/expand", (command, session) =>
    Effect.map(engine.fire(session, { kind: "expansion", ...command }), (outcome) => ({
      block: refusalIn(outcome),
      context: engine.messagesOf(outcome)
    }))
  )

const beforeCompaction = (engine: Engine): Listening =>
  listen(engine, "compaction/start", (compaction, session) =>
    Effect.map(engine.fire(session, { kind: "compacting", ...compaction }), (outcome) => ({
      block: refusalIn(outcome)
    }))
  )

const afterCompaction = (engine: Engine): Listening =>
  listen(engine, "compaction/end", (compaction, session) =>
    engine.fire(session, { kind: "compacted", ...compaction }).pipe(
      Effect.tap(() => engine.applyEnvFiles()),
      Effect.map((outcome) => ({ context: engine.messagesOf(outcome) }))
    )
  )

const onInstructions = (engine: Engine): Listening =>
  listen(engine, "instructions/loaded", (file, session) =>
    Effect.asVoid(engine.fire(session, { kind: "instructions", ...file }))
  )

const onElicitation = (engine: Engine): Listening =>
  listen(engine, "mcp/elicitation", (request, session) =>
    Effect.gen(function* () {
      const { elicitation } = yield* engine.fire(session, { kind: "elicitation", ...request })
      const notification = { type: "elicitation_dialog", message: `${request.server} needs your input` }
      if (elicitation === undefined) yield* notifyIf(engine, session, notification, 0, () => true)
      return elicitation
    })
  )

const afterElicitation = (engine: Engine): Listening =>
  listen(engine, "mcp/elicitation-result", (answer, session) =>
    Effect.map(engine.fire(session, { kind: "elicited", ...answer }), ({ elicitation }) =>
      elicitation?.action === "accept"
        ? { action: "accept" as const, content: elicitation.content ?? answer.content }
        : elicitation
    )
  )

export const sessionListeners = [
  onStart,
  onEnd,
  onExpansion,
  beforeCompaction,
  afterCompaction,
  onInstructions,
  onElicitation,
  afterElicitation
]
