import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import type { Attachments } from "../../services/Attachments.js"
import type { JsonObject } from "../../services/Message.js"
import type { ModelClient, ModelError } from "../../services/Models.js"
import * as AiSdk from "./aiSdk/AiSdk.js"
import { makeSender } from "./direct/Direct.js"
import { messages } from "./direct/messages.js"
import type { Protocol } from "./direct/Protocol.js"
import type { ModelWith } from "./direct/rehearse.js"
import { responses } from "./direct/responses.js"
import type { Endpoint } from "./Endpoint.js"

interface Hosted {
  readonly protocol: Protocol
  readonly options: JsonObject
  readonly modelWith: ModelWith
}

/** The address and the key are always given, so the SDK reads neither from the environment. */
const load = async ({ id, key, baseUrl, provider, providerOptions }: Endpoint): Promise<Hosted> => {
  const settings = {
    apiKey: key === undefined ? "" : Redacted.value(key.value),
    baseURL: baseUrl.origin + baseUrl.pathname
  }
  if (provider === "anthropic") {
    const { createAnthropic } = await import("@ai-sdk/anthropic")
    return {
      protocol: messages,
      options: providerOptions,
      modelWith: (fetch) => createAnthropic({ ...settings, fetch })(id)
    }
  }
  const { createOpenAI } = await import("@ai-sdk/openai")
  return {
    protocol: responses,
    // With `store` off, reasoning comes back encrypted and is kept in the session's log.
    options: { store: false, ...providerOptions },
    modelWith: (fetch) => createOpenAI({ ...settings, fetch }).responses(id)
  }
}

/** Anthropic or OpenAI. With an option that changes the conversation's or the reply's form, the SDK does all the work. */
export const connect = (endpoint: Endpoint): Effect.Effect<ModelClient, ModelError, Scope.Scope | Attachments> =>
  Effect.gen(function* () {
    const { protocol, options, modelWith } = yield* Effect.promise(() => load(endpoint))
    const target = { ...endpoint, providerOptions: { [endpoint.provider]: options } }
    if (protocol.covers(options)) {
      const model = modelWith(() => Promise.reject(new Error("This model is only asked for its name.")))
      return yield* AiSdk.connect(model, target, yield* makeSender(protocol, modelWith, endpoint))
    }
    const { makeFetch } = yield* Effect.promise(() => import("./aiSdk/hostedFetch.js"))
    return yield* AiSdk.connect(modelWith(yield* makeFetch(endpoint)), target)
  })
