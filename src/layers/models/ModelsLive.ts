import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { Attachments } from "../../services/Attachments.js"
import { type ModelClient, type ModelDefinition, ModelError, Models } from "../../services/Models.js"
import { didYouMean } from "../shared/text/suggest.js"
import { survivingRefusedImages } from "./refusedImages.js"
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
      const connect = (name: string): Effect.Effect<ModelClient, ModelError> =>
        define(name).pipe(
          Effect.flatMap((definition) => Effect.provide(definition.connect, context)),
          Effect.map((client) => withRetries(survivingRefusedImages(client), modelRetry)),
          Effect.tap((client) => void clients.set(name, client))
        )

      return {
        defaultModel: model?.name,
        get: (name) => cachedOr(name, () => connecting.withPermits(1)(cachedOr(name, () => connect(name))))
      }
    })
  )
