import * as Effect from "effect/Effect"
import type { StoredImage } from "../../../services/Attachments.js"

/** Claude's limit once a request holds over 20 images. OpenAI and Gemini shrink anything larger themselves. */
const maxEdge = 2_000

/** Claude takes 5 MB of base64. */
export const maxImageBytes = 3_700_000

export type Scaler = (image: StoredImage) => Effect.Effect<StoredImage>

/**
 * Gives back the same object for an image that already fits, or that cannot be decoded: the provider then has the last
 * word. The same bytes always give the same copy, so a conversation's prefix stays as it was. It fails without `sharp`.
 */
export const loadScaler: Effect.Effect<Scaler, unknown> = Effect.map(
  Effect.tryPromise(() => import("sharp")),
  ({ default: sharp }) => {
    const scale = async (image: StoredImage): Promise<StoredImage> => {
      const { width, height } = await sharp(image.bytes).metadata()
      if (Math.max(width, height) <= maxEdge && image.bytes.length <= maxImageBytes) return image
      const smaller = sharp(image.bytes)
        .autoOrient()
        .resize(maxEdge, maxEdge, { fit: "inside", withoutEnlargement: true })
      // PNG keeps the text in a screenshot sharp.
      const png = image.mediaType === "image/jpeg" ? undefined : await smaller.clone().png().toBuffer()
      if (png !== undefined && png.length <= maxImageBytes) return { bytes: png, mediaType: "image/png" }
      return { bytes: await smaller.flatten({ background: "white" }).jpeg().toBuffer(), mediaType: "image/jpeg" }
    }
    return (image) =>
      Effect.orElseSucceed(
        Effect.tryPromise(() => scale(image)),
        () => image
      )
  }
)
