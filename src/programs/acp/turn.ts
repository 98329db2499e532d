import type * as Acp from "@agentclientprotocol/sdk"
import * as Effect from "effect/Effect"
import { afterBackground } from "../../layers/shared/background/afterBackground.js"
import type { Attachments } from "../../services/Attachments.js"
import { parseCommand } from "../../services/Command.js"
import { userMessage } from "../../services/Message.js"
import type { RequestAnswer } from "../../services/Requests.js"
import type { StopReason, TurnResult } from "../../services/Session.js"
import type { Waiting } from "../../services/Waiting.js"
import { describeStop } from "../cli/render/describe.js"
import { fromBlock } from "./content.js"
import { RequestRefused } from "./EditorClient.js"
import { askApproval, type Asker, askQuestions } from "./requests.js"

const stopReasons: Readonly<Record<StopReason, Acp.StopReason>> = {
  completed: "end_turn",
  blocked: "end_turn",
  aborted: "cancelled",
  "max-steps": "max_turn_requests",
  "max-tokens": "max_tokens",
  "token-budget": "max_tokens"
}

const answerTo = (asker: Asker, waiting: Waiting): Effect.Effect<RequestAnswer, unknown> => {
  if (waiting.kind === "approval") return askApproval(asker, waiting.request)
  if (waiting.kind === "questions") return askQuestions(asker, waiting.questions)
  return new RequestRefused({ reason: "invalid", message: "A plugin's run waits for an answer in the console." })
}

/** A loaded session may have requests that an earlier process left open. Its turn must end before the next. */
const finishEarlierTurn = (asker: Asker): Effect.Effect<void, unknown> =>
  Effect.gen(function* () {
    for (;;) {
      const [waiting] = (yield* asker.session.settled)?.waiting ?? []
      if (waiting === undefined) return
      const answer = yield* Effect.catchAll(answerTo(asker, waiting), () => {
        const message = 'This session waits for an answer that was not given here. See "bridle inbox list".'
        return new RequestRefused({ reason: "invalid", message })
      })
      yield* asker.session.requests.answer(waiting.id, answer)
    }
  })

/** Runs a prompt or a slash command, and the turns that its background subagents start. */
export const runPrompt = (
  asker: Asker,
  blocks: ReadonlyArray<Acp.ContentBlock>
): Effect.Effect<Acp.StopReason, unknown, Attachments> =>
  Effect.gen(function* () {
    const { session, feed } = asker
    const content = yield* Effect.forEach(blocks, fromBlock)
    const line = content.flatMap((part) => (part.type === "text" ? part.text : [])).join(" ")
    const hasImage = content.some(({ type }) => type === "image")
    if (line.trim() === "" && !hasImage)
      return yield* new RequestRefused({ reason: "invalid", message: "The prompt is empty." })

    let turn: TurnResult | undefined
    if (parseCommand(line, session.commands) === undefined) {
      yield* finishEarlierTurn(asker)
      turn = yield* session.prompt(userMessage(content))
    } else {
      if (hasImage) return yield* new RequestRefused({ reason: "invalid", message: "A command takes no image." })
      const result = yield* Effect.catchTag(
        session.command(line),
        "UnknownCommand",
        ({ message }) => new RequestRefused({ reason: "invalid", message })
      )
      if (result.kind === "blocked") return "refusal"
      turn = result.turn
    }
    if (turn === undefined) return "end_turn"
    turn = (yield* afterBackground(session)) ?? turn

    const why = turn.stopReason === "aborted" ? undefined : describeStop(turn)
    if (why !== undefined) yield* feed.notice({ level: "warning", text: why })
    // To an editor, `refusal` means that the model will never see the prompt.
    return turn.stopReason === "blocked" && turn.steps === 0 ? "refusal" : stopReasons[turn.stopReason]
  })
