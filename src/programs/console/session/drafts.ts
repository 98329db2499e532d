// What is typed but not known to have arrived.
import * as Schema from "effect/Schema"
import { AttachmentRef, textOf, type UserMessage } from "../../../services/Message.js"
import type { KeptSlot } from "../state/Kept.js"

const Written = Schema.Struct({ text: Schema.String, images: Schema.Array(AttachmentRef) })
export type Written = typeof Written.Type

const Outgoing = Schema.Struct({ ...Written.fields, messageId: Schema.String })
export type Outgoing = typeof Outgoing.Type

const MessageDraft = Schema.Struct({
  ...Written.fields,
  /** Messages that are being sent. `page` is the load time of the page that sent each. */
  sending: Schema.Array(Schema.Struct({ ...Outgoing.fields, page: Schema.Number })),
  /**
   * Messages that are back in the field, but may have reached the server. Sent again unchanged, they keep their ids.
   */
  unconfirmed: Schema.Array(Outgoing),
  /** Set when the session was created for this draft, so its screen sends the draft as it opens. */
  sendNow: Schema.Boolean
})
export type MessageDraft = typeof MessageDraft.Type

/** Without a session, the draft of the new-session screen. */
export const draftOf = (sessionId: string | undefined): KeptSlot<MessageDraft> => ({
  key: `draft:${sessionId ?? ""}`,
  schema: MessageDraft,
  empty: { text: "", images: [], sending: [], unconfirmed: [], sendNow: false }
})

/** `randomUUID` is missing from a page that came over plain HTTP. */
const newId = (): string => crypto.getRandomValues(new Uint32Array(4)).join("-")

const isBlank = ({ text, images }: Written): boolean => text.trim() === "" && images.length === 0

/** The field as messages: each unconfirmed one that it still holds unchanged, then the rest. */
export const messagesIn = (draft: MessageDraft): Array<Outgoing> => {
  let { text, images } = draft
  const again: Array<Outgoing> = []
  for (const sent of draft.unconfirmed) {
    const sameText = sent.text === "" || `${text}\n`.startsWith(`${sent.text}\n`)
    if (!sameText || sent.images.some(({ attachmentId }, index) => images[index]?.attachmentId !== attachmentId)) break
    again.push(sent)
    text = sent.text === "" ? text : text.slice(sent.text.length + 1)
    images = images.slice(sent.images.length)
  }
  return isBlank({ text, images }) ? again : [...again, { text, images, messageId: newId() }]
}

/** Puts messages back in the field, ahead of whatever has been typed since. */
export const putBack = (draft: MessageDraft, returned: ReadonlyArray<Written>): MessageDraft => ({
  ...draft,
  text: [...returned, draft]
    .map(({ text }) => text)
    .filter((text) => text !== "")
    .join("\n"),
  images: [...returned, draft].flatMap(({ images }) => images)
})

export const settled = (draft: MessageDraft, messages: ReadonlyArray<Outgoing>): MessageDraft => ({
  ...draft,
  sending: draft.sending.filter(({ messageId }) => !messages.some((message) => message.messageId === messageId))
})

export const unconfirmed = (draft: MessageDraft, messages: ReadonlyArray<Outgoing>): MessageDraft => ({
  ...putBack(settled(draft, messages), messages),
  unconfirmed: [...messages, ...draft.unconfirmed]
})

/** A command's message holds its prompt, and remembers the line that was typed. */
export const typedText = ({ content, source }: UserMessage): string =>
  typeof source["typed"] === "string" ? source["typed"] : textOf(content)

/** Gives back the person's messages that Stop dropped. One that is already in the field gets a new id when sent. */
export const afterStop = (draft: MessageDraft, dropped: ReadonlyArray<UserMessage>): MessageDraft => {
  const isInField = ({ id }: UserMessage): boolean => draft.unconfirmed.some(({ messageId }) => messageId === id)
  const returned = dropped
    .filter((message) => message.source.kind === "user" && !isInField(message))
    .map((message) => ({
      text: typedText(message),
      images: message.content.flatMap((block) => (block.type === "image" ? block.attachment : []))
    }))
  return {
    ...putBack(draft, returned),
    unconfirmed: draft.unconfirmed.filter(({ messageId }) => !dropped.some(({ id }) => id === messageId))
  }
}
