import type { ImageMediaType } from "../../../services/Message.js"

/** Judged by the first twelve bytes, never by a name or a label. */
export const imageTypeOf = (bytes: Uint8Array): ImageMediaType | undefined => {
  const start = Buffer.from(bytes.subarray(0, 12)).toString("latin1")
  if (start.startsWith("\x89PNG\r\n\x1a\n")) return "image/png"
  if (start.startsWith("\xff\xd8\xff")) return "image/jpeg"
  if (start.startsWith("GIF87a") || start.startsWith("GIF89a")) return "image/gif"
  return start.startsWith("RIFF") && start.endsWith("WEBP") ? "image/webp" : undefined
}
