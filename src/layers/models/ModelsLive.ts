import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { Attachments } from "../../services/Attachments.js"
import { type ModelClient, type ModelDefinition, ModelError, Models } from "../../services/Models.js"
import { didYouMean } from "../shared/text/suggest.js"
import { withFallback } from "./fallback.js"
import { metered } from "./metered.js"
import { survivingRefusals } from "./refusals.js"
import { defaultSchedule, type RetrySchedule, withRetries } from "./retry.js"

export interface Options {
  /** For sessions that name none. */
  readonly model?: ModelDefinition | undefined
  /** More models that sessions and presets can name. */
  readonly models?: ReadonlyArray<ModelDefinition> | undefined
  /** Makes a model for a name that is not listed. */
  readonly resolveModel?: ((name: string) => Effect.Effect<ModelDefinition, ModelError>) | undefined
  /** When to try a busy provider or a broken stream again. A delay is never shorter than `Retry-After`. */
  readonly modelRetry?: RetrySchedule | undefined
}

export const layer = ({
  model,
  models = [],
  resolveModel,
  modelRetry = defaultSchedule
}: Options): Layer.Layer<Models, never, Attachments> =>
  Layer.scoped(
    Models,
    Effect.gen(function* () {
      const context = yield* Effect.context<Attachments | Scope.Scope>()
      const connecting = yield* Effect.makeSemaphore(1)
      const listed = new Map([...models, ...(model ? [model] : [])].map((definition) => [definition.name, definition]))
      /** Each model on its own, whose requests all wait in one line, whether it is asked first or as a fallback. */
      const singles = new Map<string, ModelClient>()
      const clients = new Map<string, ModelClient>()

      const define = (name: string): Effect.Effect<ModelDefinition, ModelError> => {
        const definition = listed.get(name)
        if (definition !== undefined) return Effect.succeed(definition)
        const message = `This host has no model named "${name}".${didYouMean(name, listed.keys())}`
        return resolveModel?.(name) ?? new ModelError({ reason: "unknown-model", model: name, message })
      }
      const cachedOr = (
        name: string,
        otherwise: () => Effect.Effect<ModelClient, ModelError>
      ): Effect.Effect<ModelClient, ModelError> =>
        Effect.suspend(() => {
          const client = clients.get(name)
          return client === undefined ? otherwise() : Effect.succeed(client)
        })
      const single = Effect.fnUntraced(function* (name: string) {
        const known = singles.get(name)
        if (known !== undefined) return known
        const { connect, fallback, maxConcurrent } = yield* define(name)
        const connected = metered(name, survivingRefusals(yield* Effect.provide(connect, context)))
        const client: ModelClient = { ...withRetries(connected, modelRetry, maxConcurrent), fallback }
        singles.set(name, client)
        return client
      })
      // Fallbacks are connected now, so that a missing key shows before the outage that they are there for.
      const connect = Effect.fnUntraced(function* (name: string) {
        const first = yield* single(name)
        const unusable = ({ reason, model, message }: ModelError): ModelError =>
          new ModelError({ reason, model, message: `A fallback of ${name} cannot be used. ${message}` })
        const others = yield* Effect.forEach(new Set(first.fallback?.filter((other) => other !== name)), (other) =>
          Effect.mapBoth(single(other), { onFailure: unusable, onSuccess: (client) => ({ name: other, client }) })
        )
        const client = others.length === 0 ? first : withFallback({ name, client: first }, others)
        clients.set(name, client)
        return client
      })

      return {
        defaultModel: model?.name,
        get: (name) => cachedOr(name, () => connecting.withPermits(1)(cachedOr(name, () => connect(name))))
      }
    })
  )
