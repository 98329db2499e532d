import * as Effect from "effect/Effect"
import type { AttachmentsService } from "../../services/Attachments.js"
import type { AttachmentRef, Message } from "../../services/Message.js"

/** Base64, by attachment id. An image that is missing here reaches the model as a note. */
export type LoadedImages = ReadonlyMap<string, string>

export const imagesIn = (messages: ReadonlyArray<Message>): Array<string> =>
  messages.flatMap(({ content }) =>
    content.flatMap((block) => (block.type === "image" ? [block.attachment.attachmentId] : []))
  )

/** A lost image is left out, since failing would end the session for good. */
export const loadImages = (attachments: AttachmentsService, ids: ReadonlyArray<string>): Effect.Effect<LoadedImages> =>
  Effect.map(
    Effect.allSuccesses(
      [...new Set(ids)].map((id) =>
        Effect.map(attachments.read(id), ({ bytes }) => [id, Buffer.from(bytes).toString("base64")] as const)
      )
    ),
    (entries) => new Map(entries)
  )

export const imageNote = ({ name }: AttachmentRef, why: string): string =>
  `[Image${name === undefined ? "" : ` ${name}`} left out: ${why}]`

export const whyNotLoaded = (takesImages: boolean): string =>
  takesImages ? "it can no longer be read." : "this model takes no images."
