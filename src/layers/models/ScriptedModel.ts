import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { AssistantBlock, JsonObject, Usage } from "../../services/Message.js"
import {
  type ModelClient,
  type ModelDefinition,
  ModelError,
  type ModelInfo,
  type ModelPrice,
  type ModelReply,
  type ModelRequest,
  Models
} from "../../services/Models.js"
import { toText } from "../shared/text/json.js"
import { costAt, priced } from "./prices.js"

/** A string as `input` is sent as it is, so it can be broken JSON. */
export type Part = string | { readonly tool: string; readonly input?: JsonObject | string; readonly id?: string }

export type Reply = Part | ReadonlyArray<Part> | ModelReply

export type Step = Reply | ((request: ModelRequest) => Reply | Effect.Effect<Reply, ModelError>)

/** Give it to a host as its `model`, or put its `layer` in `overrides`. */
export interface ScriptedModel extends ModelDefinition {
  /** Answers for every model name, with no retries. */
  readonly layer: Layer.Layer<Models>
  /** Every request so far, as it was when it was made. */
  readonly requests: ReadonlyArray<ModelRequest>
}

export interface Options extends Partial<ModelInfo> {
  readonly name?: string
  /** Reported for each reply that gives none of its own. */
  readonly usage?: Usage
  /** Without one, what its replies cost is unknown. */
  readonly price?: ModelPrice
}

const toBlock = (part: Part): AssistantBlock => {
  if (typeof part === "string") return { type: "text", text: part }
  const { tool, input = {}, id = "" } = part
  return { type: "tool-call", id, name: tool, arguments: toText(input) }
}

const toReply = (reply: Reply, usage: Usage): ModelReply =>
  typeof reply === "object" && "finish" in reply
    ? reply
    : { content: [reply].flat().map(toBlock), finish: "stop", usage }

/** Plays its steps in order, and fails past the last. A single function answers every request. */
export const make = (
  script: ReadonlyArray<Step> | Exclude<Step, Reply> = [],
  {
    name = "scripted/model",
    usage = { inputTokens: 10, outputTokens: 5 },
    contextWindow,
    images = true,
    price
  }: Options = {}
): ScriptedModel => {
  const requests: Array<ModelRequest> = []
  const cost = price && costAt(price)

  const play = (request: ModelRequest): Effect.Effect<Reply, ModelError> => {
    const step = typeof script === "function" ? script : script[requests.length]
    const recorded = { ...request, messages: request.messages.slice() }
    requests.push(recorded)
    if (step === undefined) {
      const message = `The script has no reply for request ${requests.length}.`
      return new ModelError({ reason: "invalid-request", model: name, message })
    }
    const reply = typeof step === "function" ? step(recorded) : step
    return Effect.isEffect(reply) ? reply : Effect.succeed(reply)
  }

  const client = Effect.succeed<ModelClient>({
    info: Effect.succeed({ contextWindow, images }),
    cost,
    generate: (request, onDelta) =>
      Effect.map(
        Effect.suspend(() => play(request)),
        (scripted) => {
          const reply = toReply(scripted, usage)
          for (const block of reply.content)
            if (block.type !== "tool-call") onDelta?.({ kind: block.type, text: block.text })
          return cost === undefined ? reply : { ...reply, usage: priced(reply.usage, cost) }
        }
      )
  })
  return { name, requests, connect: client, layer: Layer.succeed(Models, { defaultModel: name, get: () => client }) }
}
