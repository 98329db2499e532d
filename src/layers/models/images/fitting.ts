import * as Effect from "effect/Effect"
import type { AttachmentRef, Content, Message } from "../../../services/Message.js"
import type { GenerateOptions, ModelClient } from "../../../services/Models.js"
import { blockTokens, bytesPerToken } from "../../shared/text/tokens.js"
import type { Target } from "../Endpoint.js"
import { providers } from "../providers.js"
import { type ImageLoader, imageNote, imagesIn } from "./ImageLoader.js"

/** Gemini's and Bedrock's limit, for a provider whose own is unknown. */
const usualRequestBytes = 20e6
/** Claude's limit for its smaller windows. */
const maxImages = 100
/** Leaves room for the prompt, the tools and JSON's own bytes. */
const fullAt = 0.9
/** Drop images down to this share of the limit. Each drop changes the request's prefix, so drops should be rare. */
const emptiedTo = 0.6

/** The same messages, with notes in place of the first `count` images. */
export const withoutOldestImages = (
  messages: ReadonlyArray<Message>,
  count: number,
  why = "the request had no more room for images. Look at it again if you need it."
): Array<Message> => {
  let left = count
  const toNote = (block: Content): Content =>
    block.type === "image" && left-- > 0 ? { type: "text", text: imageNote(block.attachment, why) } : block
  return messages.map((message) =>
    left <= 0 || message.role === "assistant" ? message : { ...message, content: message.content.map(toNote) }
  )
}

/** One conversation, as far as it has been measured. */
interface Load {
  /** How many messages. */
  seen: number
  bytes: number
  /** The images that are still sent, oldest first. */
  readonly shown: Array<{ readonly image: AttachmentRef; readonly bytes: number }>
  dropped: number
  /** The conversation as it is sent once images have been dropped. Like the original, it is only appended to. */
  amended: Array<Message> | undefined
}

/**
 * The oldest images give way to notes before a request passes the provider's limits. Which ones go depends on the
 * history alone, so a resumed session sends what it sent before.
 */
export const fittingImages = (
  generate: ModelClient["generate"],
  { provider }: Target,
  loader: ImageLoader,
  takesImages: () => boolean
): ModelClient["generate"] => {
  const maxBytes = ((provider && providers[provider].requestBytes) ?? usualRequestBytes) * fullAt
  const loads = new WeakMap<ReadonlyArray<Message>, Load>()
  /** For a conversation with no images so far, how many messages it had. */
  const plain = new WeakMap<ReadonlyArray<Message>, number>()
  const isOver = ({ bytes, shown }: Load, share: number): boolean =>
    bytes > maxBytes * share || shown.length > maxImages * share

  const makeRoom = (load: Load, newest: number): void => {
    // The model has not seen the newest message's images yet, so drop those only if the hard limit requires it.
    while (isOver(load, load.shown.length > newest ? emptiedTo : 1)) {
      const oldest = load.shown.shift()
      if (oldest === undefined) return
      loader.release(oldest.image)
      load.bytes -= oldest.bytes
      load.dropped++
      load.amended = undefined
    }
  }

  const fit = Effect.fnUntraced(function* (messages: ReadonlyArray<Message>, options: GenerateOptions | undefined) {
    const load = loads.get(messages) ?? { seen: 0, bytes: 0, shown: [], dropped: 0, amended: undefined }
    loads.set(messages, load)
    for (const message of messages.slice(load.seen)) {
      const added = yield* Effect.forEach(imagesIn([message]), (image) =>
        Effect.map(loader.size(image, options?.onWarning), (bytes) => ({ image, bytes }))
      )
      load.seen++
      load.shown.push(...added)
      for (const { bytes } of added) load.bytes += bytes
      for (const block of message.content) load.bytes += blockTokens(block) * bytesPerToken
      if (isOver(load, 1)) makeRoom(load, added.length)
    }
    if (load.dropped === 0) return messages
    load.amended ??= withoutOldestImages(messages, load.dropped)
    load.amended.push(...messages.slice(load.amended.length))
    return load.amended
  })

  return (request, onDelta, options) => {
    const { messages } = request
    if (!takesImages() || (!loads.has(messages) && imagesIn(messages.slice(plain.get(messages))).length === 0)) {
      plain.set(messages, messages.length)
      return generate(request, onDelta, options)
    }
    return Effect.flatMap(fit(messages, options), (fitted) =>
      generate({ ...request, messages: fitted }, onDelta, options)
    )
  }
}
