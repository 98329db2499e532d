import * as Effect from "effect/Effect"
import type { Message } from "../../../services/Message.js"
import type { GenerateOptions, ModelRequest, ToolSpec } from "../../../services/Models.js"
import type { Endpoint } from "../Endpoint.js"
import { cacheKeyOf } from "../cacheKey.js"
import { type ImageLoader, imagesIn, type LoadedImages } from "../images/ImageLoader.js"
import { wellFormedJson } from "../json.js"
import { HeadCache } from "../wire/HeadCache.js"
import type { ChatDialect } from "./ChatDialect.js"
import { History } from "./History.js"
import { portableSchema } from "./portableSchema.js"

/** A request's JSON: all that comes before the conversation, the conversation, and all that follows it. */
export type Body = readonly [head: Buffer, history: Buffer, tail: Buffer]

export type Encoder = (request: ModelRequest, options: GenerateOptions | undefined) => Effect.Effect<Body>

export const make = (endpoint: Endpoint, dialect: ChatDialect, loader: ImageLoader): Encoder => {
  const histories = new WeakMap<ReadonlyArray<Message>, History>()
  const heads = new HeadCache<Buffer>()
  const noImages: LoadedImages = new Map()
  const tail = Buffer.from("]}")

  const encodeTool = ({ name, description, parameters }: ToolSpec): unknown => ({
    type: "function",
    function: {
      name,
      description,
      parameters: endpoint.provider === "deepseek" ? parameters : portableSchema(parameters)
    }
  })

  const encodeHead = ({ system, tools, maxOutputTokens }: ModelRequest): Buffer => {
    const { messages: _, ...extra } = endpoint.providerOptions
    const json = wellFormedJson({
      ...(dialect.marksCache && dialect.accepted({ cache_control: { type: "ephemeral" } })),
      ...extra,
      model: endpoint.id,
      stream: true,
      stream_options: { include_usage: true },
      ...(maxOutputTokens !== undefined && { [dialect.maxTokensField]: maxOutputTokens }),
      // vLLM refuses an empty list.
      ...(tools.length > 0 && { tools: tools.map(encodeTool) }),
      messages: system === "" ? [] : [{ role: "system", content: system }]
    })
    return Buffer.from(json.slice(0, -tail.length) + (system === "" ? "" : ","))
  }

  const tailOf = (conversationId: string | undefined): Buffer =>
    conversationId === undefined || !dialect.sendsCacheKey
      ? tail
      : Buffer.from(`],${JSON.stringify({ prompt_cache_key: cacheKeyOf(conversationId) }).slice(1)}`)

  return (request, options) => {
    const { messages } = request
    const history = histories.get(messages) ?? new History(dialect)
    histories.set(messages, history)
    const encode = (loaded: LoadedImages): Body => {
      history.add(messages.slice(history.count), loaded)
      const { bytes } = history
      const head = heads.get(request, encodeHead)
      return [
        bytes.length === 0 && request.system !== "" ? head.subarray(0, -1) : head,
        bytes,
        tailOf(options?.conversationId)
      ]
    }
    const added = dialect.images ? imagesIn(messages.slice(history.count)) : []
    return added.length === 0 ? Effect.succeed(encode(noImages)) : Effect.map(loader.load(added), encode)
  }
}
