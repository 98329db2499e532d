import * as Effect from "effect/Effect"
import type { AttachmentError, AttachmentsService, StoredImage } from "../../../services/Attachments.js"
import type { AttachmentRef, ImageMediaType, Message } from "../../../services/Message.js"
import { loadScaler, maxImageBytes } from "./scale.js"

/** By attachment id, with `data` in base64. An image that is missing here reaches the model as a note. */
export type LoadedImages = ReadonlyMap<string, { readonly data: string; readonly mediaType: ImageMediaType }>

export const imagesIn = (messages: ReadonlyArray<Message>): Array<AttachmentRef> =>
  messages.flatMap(({ content }) => content.flatMap((block) => (block.type === "image" ? [block.attachment] : [])))

export const imageNote = ({ name }: AttachmentRef, why: string): string =>
  `[Image${name === undefined ? "" : ` ${name}`} left out: ${why}]`

export const whyNotLoaded = (takesImages: boolean): string =>
  takesImages ? "it can no longer be read." : "this model takes no images."

const noScaler =
  "An image is larger than most providers take, and was sent as it is. Install sharp beside Bridle to have it scaled."

/** Loads images for a request, scaled to what providers accept. Its cache is freed with the session's history. */
export class ImageLoader {
  readonly #sizes = new WeakMap<AttachmentRef, number>()
  readonly #copies = new WeakMap<AttachmentRef, StoredImage>()
  readonly #attachments: AttachmentsService

  constructor(attachments: AttachmentsService) {
    this.#attachments = attachments
  }

  /** A lost image is left out, since failing would end the session for good. */
  load(images: ReadonlyArray<AttachmentRef>): Effect.Effect<LoadedImages> {
    const distinct = new Map(images.map((image) => [image.attachmentId, image]))
    const entries = [...distinct].map(([id, image]) =>
      Effect.map(
        this.#read(image),
        ({ bytes, mediaType }) => [id, { data: Buffer.from(bytes).toString("base64"), mediaType }] as const
      )
    )
    return Effect.map(Effect.allSuccesses(entries), (loaded) => new Map(loaded))
  }

  /** In bytes of base64. */
  size(image: AttachmentRef, onWarning?: (text: string) => void): Effect.Effect<number> {
    const known = this.#sizes.get(image)
    const bytes =
      known === undefined
        ? Effect.match(this.#read(image, onWarning), { onFailure: () => 0, onSuccess: (read) => read.bytes.length })
        : Effect.succeed(known)
    return Effect.map(bytes, (length) => Math.ceil(length / 3) * 4)
  }

  /** It will not be sent again, so its scaled copy can go. */
  release(image: AttachmentRef): void {
    this.#copies.delete(image)
  }

  #read(image: AttachmentRef, onWarning?: (text: string) => void): Effect.Effect<StoredImage, AttachmentError> {
    return Effect.gen(this, function* () {
      const copy = this.#copies.get(image)
      if (copy !== undefined) return copy
      const original = yield* this.#attachments.read(image.attachmentId)
      if (this.#sizes.get(image) === original.bytes.length) return original
      const scaler = yield* Effect.option(loadScaler)
      if (scaler._tag === "None" && original.bytes.length > maxImageBytes) onWarning?.(noScaler)
      const sent = scaler._tag === "None" ? original : yield* scaler.value(original)
      this.#sizes.set(image, sent.bytes.length)
      if (sent !== original) this.#copies.set(image, sent)
      return sent
    })
  }
}
