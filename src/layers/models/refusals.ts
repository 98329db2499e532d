import * as Effect from "effect/Effect"
import type { Message } from "../../services/Message.js"
import type { ModelClient, ModelError } from "../../services/Models.js"
import { withoutOldestImages } from "./images/fitting.js"
import { imagesIn } from "./images/ImageLoader.js"

/** The conversation without what the error objects to, or nothing if this remedy does not apply. */
type Remedy = (error: ModelError, messages: ReadonlyArray<Message>) => Array<Message> | undefined

/** Replaces the images since the last reply, the likely cause, with notes. If there are none, replaces all images. */
const refusedImage: Remedy = ({ reason, model, message }, messages) => {
  if (reason !== "invalid-request" || !/image/i.test(message.replace(model, ""))) return undefined
  if (imagesIn(messages).length === 0) return undefined
  const newest = messages.findLastIndex(({ role }) => role === "assistant") + 1
  const start = imagesIn(messages.slice(newest)).length > 0 ? newest : 0
  return [...messages.slice(0, start), ...withoutOldestImages(messages.slice(start), Infinity, message)]
}

/**
 * After a 413, drops the older half of the images. A gateway may take fewer bytes than the provider does, and
 * compaction would not help, since it keeps recent images.
 */
const tooManyBytes: Remedy = ({ status }, messages) => {
  const { length } = status === 413 ? imagesIn(messages) : []
  return length === 0 ? undefined : withoutOldestImages(messages, Math.ceil(length / 2))
}

/** Claude signs its thinking together with all that came before. Leaving out only the block that it names is not enough. */
const staleThinking: Remedy = ({ reason, message }, messages) => {
  if (
    reason !== "invalid-request" ||
    !/bound to a different conversation|Invalid .?signature.? in .?thinking/.test(message)
  ) {
    return undefined
  }
  if (!messages.some(({ content }) => content.some(({ type }) => type === "reasoning"))) return undefined
  return messages.map((each) =>
    each.role === "assistant" ? { ...each, content: each.content.filter(({ type }) => type !== "reasoning") } : each
  )
}

/**
 * What a provider refuses in a history stays there, and would fail every later request. So it is left out of this
 * request and of those that follow. Each remedy removes something, so the tries come to an end.
 */
export const survivingRefusals = (client: ModelClient): ModelClient => {
  const amended = new WeakMap<ReadonlyArray<Message>, Array<Message>>()

  const generate: ModelClient["generate"] = (request, onDelta, options) => {
    const attempt = (messages: ReadonlyArray<Message>): ReturnType<ModelClient["generate"]> =>
      Effect.catchAll(
        client.generate(messages === request.messages ? request : { ...request, messages }, onDelta, options),
        (error) => {
          const fewer = staleThinking(error, messages) ?? tooManyBytes(error, messages) ?? refusedImage(error, messages)
          if (fewer === undefined) return error
          amended.set(request.messages, fewer)
          return attempt(fewer)
        }
      )
    const known = amended.get(request.messages)
    known?.push(...request.messages.slice(known.length))
    return attempt(known ?? request.messages)
  }
  return { info: client.info, cost: client.cost, generate }
}
