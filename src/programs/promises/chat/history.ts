import * as Effect from "effect/Effect"
import type { CallItem, MessageItem, ReplyItem } from "../../../layers/shared/view/items.js"
import type { SessionView } from "../../../layers/shared/view/SessionView.js"
import type { AttachmentsService } from "../../../services/Attachments.js"
import type { Content, JsonObject } from "../../../services/Message.js"
import {
  type Audience,
  inputOf,
  isFromUser,
  isOffered,
  isShownCall,
  metadataOf,
  outcomeOf,
  replyIdFor
} from "./parts.js"

interface UiMessage {
  readonly id: string
  readonly role: "user" | "assistant"
  readonly parts: Array<JsonObject>
  metadata?: JsonObject
}

const contentPart = (block: Content, attachments: AttachmentsService): Effect.Effect<JsonObject> =>
  block.type === "text"
    ? Effect.succeed(block)
    : Effect.match(attachments.read(block.attachment.attachmentId), {
        onFailure: () => ({ type: "text", text: "(An image that cannot be read.)" }),
        onSuccess: ({ bytes, mediaType }) => {
          const url = `data:${mediaType};base64,${Buffer.from(bytes).toString("base64")}`
          return { type: "file", mediaType, filename: block.attachment.name, url }
        }
      })

const userMessage = ({ message }: MessageItem, attachments: AttachmentsService): Effect.Effect<UiMessage> =>
  Effect.map(
    Effect.forEach(message.content, (block) => contentPart(block, attachments)),
    (parts) => ({ id: message.id, role: "user", parts })
  )

const replyParts = (reply: ReplyItem): Array<JsonObject> => [
  { type: "step-start" },
  ...(["reasoning", "text"] as const).flatMap((type) => (reply[type] ? { type, text: reply[type], state: "done" } : []))
]

const callPart = (call: CallItem, audience: Audience): Effect.Effect<JsonObject> => {
  const { request } = call
  const part = { type: `tool-${call.name}`, toolCallId: call.callId, input: inputOf(call) }
  const outcome = outcomeOf(call, audience)
  if (request === undefined) return Effect.succeed({ ...part, state: "input-available", ...outcome })
  const { id } = request.waiting
  const denial = outcome?.state === "output-denied" && { approval: { id, approved: false } }
  return Effect.map(isOffered(request, audience), (offered) =>
    offered
      ? { ...part, state: "approval-requested", approval: { id } }
      : { ...part, state: "input-available", ...outcome, ...denial }
  )
}

/** The chat as `useChat` takes it in `messages`. All that follows a person's message is one reply. */
export const historyOf = (
  view: SessionView,
  audience: Audience,
  attachments: AttachmentsService
): Effect.Effect<ReadonlyArray<JsonObject | UiMessage>> =>
  Effect.gen(function* () {
    const messages: Array<UiMessage> = []
    const reply = (): UiMessage => {
      const last = messages.at(-1)
      if (last?.role === "assistant") return last
      const started: UiMessage = { id: replyIdFor(last?.id ?? ""), role: "assistant", parts: [] }
      messages.push(started)
      return started
    }
    for (const item of view.items) {
      if (item.kind === "reply") reply().parts.push(...replyParts(item))
      else if (item.kind === "turn-end") reply().metadata = metadataOf(item, audience)
      else if (isShownCall(item)) reply().parts.push(yield* callPart(item, audience))
      else if (isFromUser(item) && item.state === "delivered") messages.push(yield* userMessage(item, attachments))
    }
    if (view.state.activity !== "idle") reply().metadata = { status: view.state.activity }
    for (const item of view.queue) if (isFromUser(item)) messages.push(yield* userMessage(item, attachments))
    // The AI SDK refuses a message with no part.
    return messages.map((message) =>
      message.parts.length > 0 ? message : { ...message, parts: [{ type: "step-start" }] }
    )
  })
