import * as Effect from "effect/Effect"
import type { JsonObject } from "../../../services/Message.js"
import { asList, asObject, parseJson } from "../../shared/text/json.js"
import type { Endpoint } from "../Endpoint.js"
import { numberOr } from "../json.js"
import type { Transport } from "../wire/Transport.js"

/** What llama.cpp and Ollama tell of themselves, outside Chat Completions. `undefined`: the server did not say. */
export interface Probes {
  /** The path under which those routes are. */
  readonly root: string
  readonly llamaWindow: Effect.Effect<number | undefined>
  /** Known only while the model is loaded. */
  readonly ollamaWindow: Effect.Effect<number | undefined>
  readonly ollamaImages: Effect.Effect<boolean | undefined>
}

export const make = ({ id, baseUrl }: Endpoint, transport: Transport): Probes => {
  const root = baseUrl.pathname.replace(/\/(v1)?$/, "")
  const ask = (route: string, json?: string): Effect.Effect<JsonObject> =>
    transport
      .ask(root + route, json)
      .pipe(
        Effect.timeout("10 seconds"),
        Effect.match({ onFailure: () => ({}), onSuccess: ({ body }) => asObject(parseJson(body)) })
      )
  const names = [id, `${id}:latest`].map((name) => name.toLowerCase())
  const isThisModel = ({ name, model }: JsonObject): boolean => names.includes(String(model ?? name).toLowerCase())

  return {
    root,
    llamaWindow: Effect.map(
      ask("/props"),
      (props) => numberOr(asObject(props["default_generation_settings"])["n_ctx"]) || undefined
    ),
    ollamaWindow: Effect.map(ask("/api/ps"), ({ models }) =>
      numberOr(asList(models).map(asObject).find(isThisModel)?.["context_length"])
    ),
    ollamaImages: Effect.map(ask("/api/show", JSON.stringify({ model: id })), ({ capabilities }) =>
      Array.isArray(capabilities) ? capabilities.includes("vision") : undefined
    )
  }
}
