import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { AttachmentError, type ImageInput, type StoredImage } from "../../../services/Attachments.js"
import { AttachmentRef } from "../../../services/Message.js"
import { imageTypeOf } from "../../shared/files/imageType.js"

export const attachmentIdOf = (bytes: Uint8Array): string =>
  `sha256:${createHash("sha256").update(bytes).digest("hex")}`

/** The reference that these bytes would be stored under, if they are an image within the limit. */
export const admit = ({ bytes, name }: ImageInput, maxBytes: number): Effect.Effect<AttachmentRef, AttachmentError> => {
  if (bytes.length > maxBytes) {
    const message = `The image has ${bytes.length} bytes, and the limit is ${maxBytes} (limits.imageBytes).`
    return new AttachmentError({ code: "IMAGE_TOO_LARGE", message })
  }
  const mediaType = imageTypeOf(bytes)
  if (mediaType === undefined) {
    return new AttachmentError({ code: "UNSUPPORTED_IMAGE_TYPE", message: "The image is not PNG, JPEG, GIF or WebP." })
  }
  return Effect.succeed({
    attachmentId: attachmentIdOf(bytes),
    mediaType,
    bytes: bytes.length,
    ...(name !== undefined && { name })
  })
}

/** The hexadecimal digest in an id. Nothing else of an id may reach a path or a query. */
export const digestOf = (id: string): Effect.Effect<string, AttachmentError> =>
  Schema.is(AttachmentRef.fields.attachmentId)(id)
    ? Effect.succeed(id.slice("sha256:".length))
    : new AttachmentError({ code: "INVALID_ATTACHMENT_REF", message: `${JSON.stringify(id)} is not an attachment id.` })

export const notFound = (id: string): AttachmentError =>
  new AttachmentError({ code: "ATTACHMENT_NOT_FOUND", message: `There is no attachment ${id}.` })

/** The image, if these are still the bytes that `id` names. `place` says where they were kept. */
export const verify = (id: string, bytes: Uint8Array, place: string): Effect.Effect<StoredImage, AttachmentError> => {
  const mediaType = imageTypeOf(bytes)
  return mediaType !== undefined && attachmentIdOf(bytes) === id
    ? Effect.succeed({ bytes, mediaType })
    : new AttachmentError({ code: "ATTACHMENT_CORRUPT", message: `${place} no longer holds the image ${id}.` })
}
