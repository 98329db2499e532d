import * as Effect from "effect/Effect"
import type { Content, Message } from "../../services/Message.js"
import type { ModelClient, ModelError } from "../../services/Models.js"
import { imageNote, imagesIn } from "./images.js"

const concernsImage = ({ reason, model, message }: ModelError): boolean =>
  reason === "invalid-request" && /image/i.test(message.replace(model, ""))

/** Notes take the place of the newest images, the likely cause, or if there are none, of all. */
const withoutImages = (messages: ReadonlyArray<Message>, why: string): Array<Message> => {
  const newest = messages.findLastIndex(({ role }) => role === "assistant") + 1
  const start = imagesIn(messages.slice(newest)).length > 0 ? newest : 0
  const toNote = (block: Content): Content =>
    block.type === "image" ? { type: "text", text: imageNote(block.attachment, why) } : block
  return messages.map((message, position) =>
    position < start || message.role === "assistant" ? message : { ...message, content: message.content.map(toNote) }
  )
}

/**
 * An image that the provider refuses, as too large or damaged, stays in the history and would fail every later
 * request. So the model is told of the refusal in its place.
 */
export const survivingRefusedImages = (client: ModelClient): ModelClient => {
  const amended = new WeakMap<ReadonlyArray<Message>, Array<Message>>()

  const generate: ModelClient["generate"] = (request, onDelta) => {
    const attempt = (messages: ReadonlyArray<Message>): ReturnType<ModelClient["generate"]> =>
      Effect.catchAll(client.generate({ ...request, messages }, onDelta), (error) => {
        if (!concernsImage(error) || imagesIn(messages).length === 0) return error
        const fewer = withoutImages(messages, error.message)
        amended.set(request.messages, fewer)
        return attempt(fewer)
      })
    const known = amended.get(request.messages)
    known?.push(...request.messages.slice(known.length))
    return attempt(known ?? request.messages)
  }
  return { info: client.info, generate }
}
