// What a browser posts. Only its newest message and its answers are taken from it: the rest is in the log.
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { ApprovalAnswer } from "../../../services/Approval.js"
import type { ImageInput } from "../../../services/Attachments.js"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import type { Prompt } from "../../../services/Session.js"

/** A refused request. `useChat` gives its `message` to the page as `error.message`. */
export class ChatRefusal extends Data.TaggedError("ChatRefusal")<{
  readonly status: number
  readonly message: string
}> {}

export const refuse = (status: number, message: string): ChatRefusal => new ChatRefusal({ status, message })

export type Incoming = { readonly chatId: string } & (
  | { readonly kind: "message"; readonly messageId: string; readonly prompt: Prompt; readonly rewrites: boolean }
  | { readonly kind: "answers"; readonly answers: ReadonlyMap<string, ApprovalAnswer> }
)

const Id = Schema.NonEmptyString.pipe(Schema.maxLength(256))
const Text = Schema.optional(Schema.String)

const Part = Schema.Struct({
  type: Schema.String,
  text: Text,
  url: Text,
  filename: Text,
  state: Text,
  approval: Schema.optional(Schema.Struct({ id: Id, approved: Schema.optional(Schema.Boolean), reason: Text }))
})
type Part = typeof Part.Type

const Message = Schema.Struct({ id: Id, role: Schema.String, parts: Schema.Array(Part) })

const decodeBody = decodeOutside(
  Schema.parseJson(
    Schema.Struct({ id: Id, messages: Schema.NonEmptyArray(Message), trigger: Text, messageId: Schema.optional(Id) })
  )
)

const readText = (request: Request, maxBytes: number): Effect.Effect<string, ChatRefusal> => {
  const { body } = request
  const tooLarge = refuse(413, `The request is over ${maxBytes} bytes.`)
  if (body === null) return Effect.succeed("")
  if (request.bodyUsed) return Effect.die(new TypeError("The request's body was read already. Read a clone of it."))
  if (Number(request.headers.get("content-length")) > maxBytes) return tooLarge
  let size = 0
  return Stream.fromReadableStream({
    evaluate: () => body,
    onError: () => refuse(400, "The request was cut short.")
  }).pipe(
    Stream.tap((piece: Uint8Array) => ((size += piece.length) > maxBytes ? tooLarge : Effect.void)),
    Stream.runCollect,
    Effect.map((pieces) => Buffer.concat([...pieces]).toString())
  )
}

/** A link is never fetched, since the browser could name any address that the server can reach. */
const imageOf = ({ type, url = "", filename }: Part): Effect.Effect<ImageInput, ChatRefusal> => {
  const start = type === "file" ? /^data:image\/[\w.+-]+;base64,/.exec(url) : null
  return start === null
    ? refuse(400, "A message can hold text, and images as data URLs.")
    : Effect.succeed({ bytes: Buffer.from(url.slice(start[0].length), "base64"), name: filename })
}

const promptOf = (parts: ReadonlyArray<Part>): Effect.Effect<Prompt, ChatRefusal> =>
  Effect.flatMap(
    Effect.forEach(
      parts.filter(({ type }) => type !== "text"),
      imageOf
    ),
    (images) => {
      const text = parts.flatMap((part) => (part.type === "text" ? (part.text ?? []) : [])).join("\n")
      if (images.length > 0) return Effect.succeed<Prompt>({ text, images })
      return text.trim() === "" ? refuse(400, "The message is empty.") : Effect.succeed(text)
    }
  )

const answersIn = (parts: ReadonlyArray<Part>): Map<string, ApprovalAnswer> =>
  new Map(
    parts.flatMap(({ state, approval }): Array<[string, ApprovalAnswer]> => {
      if (state !== "approval-responded" || approval?.approved === undefined) return []
      const { id, approved, reason } = approval
      return [
        [id, approved ? { outcome: "allowed-once" } : { outcome: "rejected", ...(reason && { feedback: reason }) }]
      ]
    })
  )

export const readIncoming = (request: Request, maxBytes: number): Effect.Effect<Incoming, ChatRefusal> =>
  Effect.gen(function* () {
    // Another site's form cannot send this type, so it cannot use the visitor's cookies.
    if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
      return yield* refuse(415, "Send application/json.")
    }
    const {
      id: chatId,
      messages,
      trigger,
      messageId
    } = yield* Effect.mapError(decodeBody(yield* readText(request, maxBytes)), (error) =>
      refuse(400, `This is not what useChat sends: ${describeParseError(error).slice(0, 300)}`)
    )
    const answered = messages.find(({ id, role }) => id === messageId && role === "assistant")
    const { id, role, parts } = answered ?? messages.at(-1) ?? messages[0]
    if (role === "user") {
      const rewrites = trigger === "regenerate-message" || messageId !== undefined
      return { kind: "message", chatId, messageId: id, prompt: yield* promptOf(parts), rewrites }
    }
    const answers = answersIn(parts)
    if (answers.size === 0) return yield* refuse(400, "The request has no new message and no answer.")
    return { kind: "answers", chatId, answers }
  })
