import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider"
import type { JsonObject } from "../../../services/Message.js"
import { asList, asObject, parseJson } from "../../shared/text/json.js"

/** Makes the AI SDK's model, which is to send its requests with this `fetch`. */
export type ModelWith = (fetch: (url: unknown, init?: RequestInit) => Promise<Response>) => LanguageModelV3

/** A request without its conversation. */
export interface RequestHead {
  readonly path: string
  readonly headers: Headers
  readonly settings: JsonObject
  /** The body, up to where the conversation's first message goes. */
  readonly opening: Buffer
}

/**
 * Has the AI SDK prepare a call, and captures the request without sending it. That way the SDK still checks the options
 * and decides what each model is sent. The call's last message is a placeholder for the conversation, in `field`.
 */
export const rehearse = (modelWith: ModelWith, call: LanguageModelV3CallOptions, field: string): Promise<RequestHead> =>
  new Promise((resolve, reject) => {
    const model = modelWith((url, init) => {
      const { [field]: items, ...settings } = asObject(parseJson(String(init?.body)))
      const before = asList(items).slice(0, -1)
      const opening = JSON.stringify({ ...settings, [field]: before }).slice(0, -"]}".length)
      resolve({
        path: new URL(String(url)).pathname,
        headers: new Headers(init?.headers),
        settings,
        opening: Buffer.from(before.length === 0 ? opening : `${opening},`)
      })
      return Promise.reject(new Error("The request was only rehearsed."))
    })
    model.doStream(call).then(undefined, reject)
  })
