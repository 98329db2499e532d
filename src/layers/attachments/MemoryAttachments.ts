import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { AttachmentError, Attachments, type StoredImage } from "../../services/Attachments.js"
import { Settings } from "../../services/Settings.js"
import { admit } from "./admit.js"

export const layer: Layer.Layer<Attachments, never, Settings> = Layer.effect(
  Attachments,
  Effect.map(Settings, ({ limits }) => {
    const images = new Map<string, StoredImage>()
    return {
      save: (image) =>
        Effect.tap(admit(image, limits.imageBytes), ({ attachmentId, mediaType }) => {
          images.set(attachmentId, { bytes: Uint8Array.from(image.bytes), mediaType })
        }),
      read: (id) =>
        Effect.suspend(() => {
          const image = images.get(id)
          if (image !== undefined) return Effect.succeed({ ...image, bytes: image.bytes.slice() })
          return new AttachmentError({ code: "ATTACHMENT_NOT_FOUND", message: `There is no attachment ${id}.` })
        })
    }
  })
)
