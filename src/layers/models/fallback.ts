import * as Effect from "effect/Effect"
import type { ModelClient, ModelError } from "../../services/Models.js"

interface Named {
  readonly name: string
  readonly client: ModelClient
}

/**
 * Only an outage leads to a fallback. Other failures come from the request or set-up, and a fallback would hide them.
 */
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
