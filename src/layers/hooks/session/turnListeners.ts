import * as Effect from "effect/Effect"
import { Jobs } from "../../../services/Jobs.js"
import { textOf, type UserMessage } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import { Session } from "../../../services/Session.js"
import { asString } from "../../shared/text/json.js"
import { listen, type Listening } from "./listen.js"
import { notifyIf } from "./notifications.js"

const onPrompts = listen("agent/pre-step", (engine, session, { step, messages }) =>
  Effect.gen(function* () {
    for (const set of step === 1 ? engine.sets : []) if (set.options.owner === session) yield* set.reload()
    const state = engine.stateOf(session)
    const { halt } = state
    if (step === 1) Object.assign(state, { stopActive: false, idleBlocks: 0, halt: undefined })
    if (step === 1 && halt !== undefined) return { kind: "reject", reason: halt } as const

    const admitted: Array<UserMessage> = []
    for (const message of messages) {
      const isPrompt = message.source.kind !== "plugin"
      const prompt = {
        kind: "prompt",
        text: textOf(message.content),
        typed: asString(message.source["typed"])
      } as const
      const outcome = isPrompt ? yield* engine.fire(session, prompt) : {}
      if (outcome.decision !== "deny") admitted.push(message, ...engine.messagesOf(outcome))
      else if (step === 1) return { kind: "reject", reason: outcome.reason } as const
      // After the first step, only the blocked message is dropped, and the turn goes on.
      else yield* Notices.warn(outcome.reason ?? "A hook blocked a message.")
    }
    return { kind: "enter", messages: admitted } as const
  })
)

const withPendingContext = listen(
  "agent/pre-step",
  (engine, session, { messages }) =>
    Effect.sync(
      () => ({ kind: "enter", messages: [...messages, ...engine.stateOf(session).pending.splice(0)] }) as const
    ),
  { last: true }
)

const onStop = listen("agent/turn-stopping", (engine, session, { text }) =>
  Effect.gen(function* () {
    const state = engine.stateOf(session)
    const jobs = yield* Effect.provideService((yield* Jobs).list, Session, session)
    const outcome = yield* engine.fire(session, {
      kind: "stop",
      runningJobs: jobs.filter(({ status }) => status === "running"),
      text,
      active: state.stopActive,
      idleBlocks: state.idleBlocks
    })
    if (outcome.decision !== "deny" || outcome.stop !== undefined) return
    state.stopActive = true
    state.idleBlocks++
    yield* Effect.forEach(engine.messagesOf(outcome), (message) => session.steer(message))
  })
)

const onTurnEnd = listen("agent/turn-end", (engine, session, { turn, reason, error }) =>
  Effect.gen(function* () {
    if (reason.kind === "error") yield* engine.fire(session, { kind: "failure", message: reason.message, error })
    if (reason.kind === "aborted") yield* engine.fire(session, { kind: "interrupt", cause: reason.cause })
    if (session.header.origin !== undefined) return
    const idle = { type: "idle_prompt", message: "Bridle is waiting for your input" }
    yield* notifyIf(engine, session, idle, "60 seconds", () => session.turn === turn && session.status === "idle")
  })
)

export const turnListeners: ReadonlyArray<Listening> = [onPrompts, withPendingContext, onStop, onTurnEnd]
