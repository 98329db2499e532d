import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import { AttachmentError, type ImageInput } from "../../services/Attachments.js"
import type { AttachmentRef } from "../../services/Message.js"
import { imageTypeOf } from "../shared/imageType.js"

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
