import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Attachments, type AttachmentsService, type StoredImage } from "../../../services/Attachments.js"
import { Settings } from "../../../services/Settings.js"
import { admit, digestOf, notFound } from "./admit.js"

export const make = (
  images: Map<string, StoredImage>,
  owned = new Set<string>()
): Effect.Effect<AttachmentsService, never, Settings> =>
  Effect.map(Settings, ({ limits }) => ({
    owners: {
      add: (id, owner) => Effect.sync(() => void owned.add(JSON.stringify([id, owner]))),
      has: (id, owner) => Effect.sync(() => owned.has(JSON.stringify([id, owner])))
    },
    save: (image) =>
      Effect.tap(admit(image, limits.imageBytes), ({ attachmentId, mediaType }) => {
        images.set(attachmentId, { bytes: Uint8Array.from(image.bytes), mediaType })
      }),
    remove: (id) => Effect.sync(() => void images.delete(id)),
    read: (id) =>
      Effect.flatMap(digestOf(id), () => {
        const image = images.get(id)
        return image === undefined ? notFound(id) : Effect.succeed({ ...image, bytes: image.bytes.slice() })
      })
  }))

export const layer: Layer.Layer<Attachments, never, Settings> = Layer.effect(
  Attachments,
  Effect.suspend(() => make(new Map()))
)
