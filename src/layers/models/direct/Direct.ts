// Anthropic and OpenAI at a third of the CPU that their AI SDK packages take for a step. A package still makes the
// request's settings, once. Bridle writes each message once, and reads the reply in the socket's own callbacks.
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { JsonObject, Message } from "../../../services/Message.js"
import type { ModelError, ModelRequest } from "../../../services/Models.js"
import { asObject, parseJson } from "../../shared/text/json.js"
import { type Sender, toCall, toModelError } from "../aiSdk/AiSdk.js"
import type { AiSdkReply } from "../aiSdk/AiSdkReply.js"
import { progressOf } from "../aiSdk/claude.js"
import { toPrompt } from "../aiSdk/prompt.js"
import type { LanguageModel } from "../aiSdk/specification.js"
import type { Endpoint } from "../Endpoint.js"
import { failure, refused } from "../failures.js"
import { withoutEmptyKey } from "../headers.js"
import { imagesIn } from "../images/ImageLoader.js"
import { HeadCache } from "../wire/HeadCache.js"
import { type EventReader, streamReply } from "../wire/stream.js"
import * as Transport from "../wire/Transport.js"
import { Conversation } from "./Conversation.js"
import type { Protocol } from "./Protocol.js"
import { type ModelWith, rehearse, type RequestHead } from "./rehearse.js"

interface Head extends Omit<RequestHead, "headers"> {
  readonly headers: Readonly<Record<string, string>>
}

const standIn: Message = { id: "", role: "user", content: [{ type: "text", text: "." }], source: { kind: "user" } }

const chatChunks =
  "the server answered in the Chat Completions protocol. Name the model as openai-compatible/NAME to use that one"

const readerOf = (
  protocol: Protocol,
  model: LanguageModel,
  endpoint: Endpoint,
  { tools }: ModelRequest,
  reply: AiSdkReply
): EventReader => {
  const isProgress = progressOf(model)
  let outcome: ReturnType<EventReader["add"]>
  const read = protocol.reader(tools, (reading) => {
    if (reading.type === "refusal") outcome = refused(endpoint, reading.refusal)
    else if (reading.type === "unreadable") reply.leaveOut(reading.kind)
    else {
      if (isProgress(reading)) outcome = undefined
      reply.add(reading)
    }
  })
  return {
    isFinished: () => reply.isFinished(),
    result: () => reply.result(),
    add: (data) => {
      const event = parseJson(data)
      if (event === undefined) return failure(endpoint, "connection", `an event was not JSON: ${data}`)
      const { type, choices, error } = asObject(event)
      if (type === undefined && choices !== undefined) return failure(endpoint, "invalid-request", chatChunks)
      if (type === undefined && error !== undefined) return refused(endpoint, { body: data })
      outcome = "keep-alive"
      read(asObject(event))
      return reply.tally.excess ?? outcome
    }
  }
}

export const makeSender = (
  protocol: Protocol,
  modelWith: ModelWith,
  endpoint: Endpoint
): Effect.Effect<Sender, ModelError, Scope.Scope> =>
  Effect.map(Transport.make(endpoint), (transport) => {
    const conversations = new WeakMap<ReadonlyArray<Message>, Conversation>()
    const heads = new WeakMap<JsonObject, HeadCache<Effect.Effect<Head, ModelError>>>()

    /** Has the AI SDK prepare the request's head on first use. Later uses get the cached head without waiting. */
    const headFor = (
      model: LanguageModel,
      request: ModelRequest,
      byProvider: JsonObject
    ): Effect.Effect<Head, ModelError> => {
      const prompt = toPrompt(
        { ...request, messages: [standIn] },
        { model: endpoint.name, takesImages: false, images: new Map() }
      )
      const call = toCall(model, endpoint, request, prompt, byProvider)
      let made: Head | undefined
      const make = Effect.tryPromise({
        try: async () => {
          const head = await rehearse(modelWith, call, protocol.field)
          return (made = { ...head, headers: Object.fromEntries(withoutEmptyKey(head.headers, endpoint)) })
        },
        catch: (error) => toModelError(endpoint, error, false)
      })
      return Effect.suspend(() => (made === undefined ? make : Effect.succeed(made)))
    }

    return ({ model, request, byProvider, conversationId, readerFor, reply, onSent }) => {
      const { messages } = request
      const conversation = conversations.get(messages) ?? new Conversation(protocol)
      conversations.set(messages, conversation)
      const cache = heads.get(byProvider) ?? new HeadCache()
      heads.set(byProvider, cache)

      const head = cache.get(request, () => headFor(model, request, byProvider))
      const reading = readerFor(imagesIn(messages.slice(conversation.count)))
      return Effect.flatMap(Effect.zip(head, reading), ([{ path, headers, settings, opening }, reader]) => {
        conversation.add(messages.slice(conversation.count), reader)
        const [settled, open] = conversation.encode(settings)
        const fields = JSON.stringify((conversationId && protocol.fieldsFor?.(conversationId, settings)) || {})
        const closing = Buffer.from(`${open}]${fields === "{}" ? "" : ","}${fields.slice(1)}`)
        const send = (): ReturnType<typeof transport.send> => {
          onSent()
          return transport.send(path, [opening, settled, closing], headers)
        }
        return streamReply(endpoint, send, readerOf(protocol, model, endpoint, request, reply))
      })
    }
  })
