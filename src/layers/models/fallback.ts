import * as Effect from "effect/Effect"
import type { ModelClient, ModelError } from "../../services/Models.js"

interface Named {
  readonly name: string
  readonly client: ModelClient
}

/** Any other failure is about the request or the set-up, and a second model would only hide it. */
const isOutage = ({ reason }: ModelError): boolean =>
  reason === "busy" || reason === "connection" || reason === "no-credit"

/** Tries the models in order. Each client has spent its own retries by the time that it fails. */
export const withFallback = (first: Named, others: ReadonlyArray<Named>): ModelClient => {
  const chain = [first, ...others]

  const generate: ModelClient["generate"] = (request, onDelta, options) => {
    const tryAt = (position: number): ReturnType<ModelClient["generate"]> => {
      const { name, client } = chain[position] ?? first
      const next = chain[position + 1]
      return Effect.matchEffect(client.generate(request, onDelta, options), {
        onSuccess: (reply) => Effect.succeed(position === 0 ? reply : { ...reply, model: name }),
        onFailure: (error) => {
          if (next === undefined || !isOutage(error)) return error
          onDelta?.({ kind: "retry", attempt: position + 1, delayMs: 0, reason: `going on with ${next.name}` })
          options?.onFallback?.(next.name, error)
          return tryAt(position + 1)
        }
      })
    }
    return tryAt(
      Math.max(
        0,
        chain.findIndex(({ name }) => name === options?.startWith)
      )
    )
  }
  return { ...first.client, fallback: others.map(({ name }) => name), generate }
}
