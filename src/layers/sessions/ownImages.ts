import * as Effect from "effect/Effect"
import type { AttachmentError } from "../../services/Attachments.js"
import type { Content } from "../../services/Message.js"
import type { SessionRuntime } from "./SessionRuntime.js"

/** Lets the session's owner read the images that are about to enter its log. */
export const ownImages = (
  { host, log }: SessionRuntime,
  content: ReadonlyArray<Content>
): Effect.Effect<void, AttachmentError> => {
  const [{ owners }, { owner }] = [host.attachments, log.header]
  if (owners === undefined || owner === undefined) return Effect.void
  const ids = content.flatMap((block) => (block.type === "image" ? [block.attachment.attachmentId] : []))
  return Effect.forEach(ids, (id) => owners.add(id, owner), { discard: true })
}
