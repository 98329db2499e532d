import * as Effect from "effect/Effect"
import type { ModelError } from "../../services/Models.js"
import { asObject, objectsIn, parseJson } from "../shared/text/json.js"
import * as Probes from "./chat/probes.js"
import * as Transport from "./wire/Transport.js"
import { type AnyKey, type Options, resolveEndpoint } from "./Endpoint.js"
import { failure, refused } from "./failures.js"
import { numberOr, stringOr } from "./json.js"

export interface Served {
  readonly id: string
  /** As the server runs it. Ollama knows only for a model that is loaded. */
  readonly contextWindow: number | undefined
}

/** The models that a Chat Completions server says it has. */
export const servedBy = (
  provider: "ollama" | "openai-compatible",
  options: Options<AnyKey>
): Effect.Effect<Array<Served>, ModelError> =>
  Effect.gen(function* () {
    const endpoint = yield* resolveEndpoint(provider, "*", { ...options, stallTimeout: "5 seconds" })
    const transport = yield* Transport.make(endpoint)
    const answer = yield* transport.ask(`${endpoint.baseUrl.pathname.replace(/\/$/, "")}/models`)
    if (answer.status !== 200) return yield* refused(endpoint, answer)
    const { data } = asObject(parseJson(answer.body))
    // Ollama's list is null until a model is pulled.
    if (data !== null && !Array.isArray(data))
      return yield* failure(endpoint, "connection", "it sent no list of models")

    const shared = provider === "ollama" ? undefined : yield* Probes.make(endpoint, transport).llamaWindow
    const listed = objectsIn(data).filter(({ id }) => stringOr(id) !== "")
    return yield* Effect.forEach(listed, (model) => {
      const id = provider === "ollama" ? stringOr(model["id"]).replace(/:latest$/, "") : stringOr(model["id"])
      const window =
        provider === "ollama"
          ? Probes.make({ ...endpoint, id }, transport).ollamaWindow
          : Effect.succeed(numberOr(model["max_model_len"] ?? model["context_length"]) ?? shared)
      return Effect.map(window, (contextWindow) => ({ id, contextWindow }))
    })
  }).pipe(Effect.scoped)
