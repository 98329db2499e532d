import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { AttachmentRef, ImageMediaType } from "./Message.js"

export class AttachmentError extends Data.TaggedError("AttachmentError")<{
  readonly code:
    | "UNSUPPORTED_IMAGE_TYPE"
    | "IMAGE_TOO_LARGE"
    | "INVALID_ATTACHMENT_REF"
    | "ATTACHMENT_NOT_FOUND"
    | "ATTACHMENT_CORRUPT"
    | "ATTACHMENT_READ_FAILED"
    | "ATTACHMENT_WRITE_FAILED"
  readonly message: string
  readonly cause?: unknown
}> {}

export interface ImageInput {
  readonly bytes: Uint8Array
  readonly name?: string | undefined
}

export interface StoredImage {
  readonly bytes: Uint8Array
  readonly mediaType: ImageMediaType
}

/** Who has each image. Two owners who store the same bytes share one copy. */
export interface AttachmentOwners {
  readonly add: (attachmentId: string, owner: string) => Effect.Effect<void, AttachmentError>
  readonly has: (attachmentId: string, owner: string) => Effect.Effect<boolean, AttachmentError>
}

export interface AttachmentsService {
  /** Without it, an API caller who is limited to one owner can neither store nor read images. */
  readonly owners?: AttachmentOwners | undefined
  /** Admits PNG, JPEG, GIF and WebP, judged by the bytes, up to `limits.imageBytes`. */
  readonly save: (image: ImageInput) => Effect.Effect<AttachmentRef, AttachmentError>
  /** The bytes are checked against their SHA-256. */
  readonly read: (attachmentId: string) => Effect.Effect<StoredImage, AttachmentError>
  /**
   * Removes an image that no log refers to. A missing image is no error. Without this method, images are kept for good.
   */
  readonly remove?: ((attachmentId: string) => Effect.Effect<void, AttachmentError>) | undefined
}

/** Images, stored by content. */
export class Attachments extends Context.Tag("bridle/host/Attachments")<Attachments, AttachmentsService>() {}
