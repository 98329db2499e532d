import * as Effect from "effect/Effect"
import { distance } from "fastest-levenshtein"
import { parseCommand } from "../../../services/Command.js"
import { maxImages } from "../../server/api/schemas.js"
import type { Connection, Problem } from "../state/connection.js"
import { draftOf, messagesIn, type Outgoing, putBack, settled, unconfirmed } from "./drafts.js"

export interface Sending {
  readonly how: "prompt" | "steer"
  /** Send it as a message, even if it starts with a slash. */
  readonly asText?: boolean | undefined
}

export const tooManyImages: Problem = {
  _tag: "TooManyImages",
  message: `A message can have at most ${maxImages} images.`
}

const sorted = (word: string): string => word.split("").sort().join("")

/** One letter off, or with its letters swapped. */
const isSlipFor = (typed: string, name: string): boolean => distance(typed, name) <= 1 || sorted(typed) === sorted(name)

/** Sends a message or a command, and gives whether its images went with it. */
const deliver = (
  { client: { sessions } }: Connection,
  id: string,
  payload: Outgoing,
  { how, asText }: Sending
): Effect.Effect<boolean, Problem> =>
  Effect.gen(function* () {
    const asMessage = Effect.as(sessions[how]({ path: { id }, payload }), true)
    if (asText || !payload.text.startsWith("/")) return yield* asMessage
    const { commands } = yield* sessions.commands({ path: { id } })
    const command = parseCommand(payload.text, commands)
    if (command === undefined) return yield* asMessage
    // `/tmp is full` is a sentence. `/plna fix this` is a typo for `/plan`, and as a message it could get files
    // changed.
    const isSentence = command.args !== "" && !commands.some(({ name }) => isSlipFor(command.name, name))
    return yield* sessions.submitCommand({ path: { id }, payload }).pipe(
      Effect.flatMap(({ queued, blocked }) =>
        blocked === undefined ? Effect.succeed(queued) : Effect.fail({ _tag: "Blocked", message: blocked })
      ),
      Effect.catchIf(
        (problem: Problem) => isSentence && problem.code === "unknown-command",
        () => asMessage
      )
    )
  })

const refusals = ["BadRequest", "Conflict", "NotFound", "Forbidden", "Unauthorized", "TooLarge", "Blocked"]

/** Frees the field at once. Whatever does not arrive goes back into it. */
export const sendDraft = (connection: Connection, id: string, sending: Sending): Effect.Effect<void, Problem> =>
  Effect.suspend(() => {
    const { kept } = connection
    const slot = draftOf(id)
    const left = messagesIn(kept.get(slot))
    if (left.some(({ images }) => images.length > maxImages)) return Effect.fail(tooManyImages)
    const page = performance.timeOrigin
    kept.update(slot, (draft) => ({
      ...slot.empty,
      sending: [...draft.sending, ...left.map((each) => ({ ...each, page }))]
    }))
    const sendOne = (message: Outgoing): Effect.Effect<void, Problem> =>
      Effect.map(deliver(connection, id, message, sending), (tookImages) => {
        left.shift()
        kept.update(slot, (draft) => putBack(settled(draft, [message]), tookImages ? [] : [{ ...message, text: "" }]))
      })
    return Effect.forEach([...left], sendOne, { discard: true }).pipe(
      Effect.tapError(({ _tag }) =>
        Effect.sync(() =>
          kept.update(slot, (draft) =>
            refusals.includes(_tag) ? putBack(settled(draft, left), left) : unconfirmed(draft, left)
          )
        )
      ),
      connection.messages.withPermits(1)
    )
  })
