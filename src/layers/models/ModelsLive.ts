import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import type { Attachments } from "../../services/Attachments.js"
import {
  type ModelClient,
  type ModelDefinition,
  ModelError,
  Models,
  SessionModels,
  type SessionModelsService
} from "../../services/Models.js"
import { Notices } from "../../services/Notices.js"
import { describeError } from "../shared/text/describeError.js"
import { didYouMean } from "../shared/text/suggest.js"
import { withFallback } from "./fallback.js"
import { metered } from "./metered.js"
import { CallersConfig } from "./perKey.js"
import { Pool } from "./Pool.js"
import { survivingRefusals } from "./refusals.js"
import { defaultSchedule, type RetrySchedule, withRetries } from "./retry.js"

/** `Needs` is what `resolveModel` takes from a session. `layer` allows anything. */
export interface Options<Needs = never> {
  /** For sessions that name none. */
  readonly model?: ModelDefinition | undefined
  /** More models that sessions and presets can name. */
  readonly models?: ReadonlyArray<ModelDefinition> | undefined
  /**
   * Gives the model for a name that is not listed. It runs for each session, with that session's services. Sessions
   * that get the same object share one connection.
   */
  readonly resolveModel?: ((name: string) => Effect.Effect<ModelDefinition, ModelError, Needs>) | undefined
  /** When to try a busy provider or a broken stream again. A delay is never shorter than `Retry-After`. */
  readonly modelRetry?: RetrySchedule | undefined
}

const warn = (text: string): Effect.Effect<void> =>
  Effect.flatMap(
    Effect.serviceOption(Notices),
    Option.match({ onNone: () => Effect.void, onSome: ({ report }) => report({ level: "warning", text }) })
  )

export const layer = ({
  model,
  models = [],
  resolveModel,
  modelRetry = defaultSchedule
}: Options<unknown>): Layer.Layer<Models, never, Attachments> =>
  Layer.scoped(
    Models,
    Effect.gen(function* () {
      const context = yield* Effect.context<Attachments>()
      const hostScope = yield* Effect.scope
      const all = [...models, ...(model ? [model] : [])]
      const listed = new Map(all.map((definition) => [definition.name, definition]))
      for (const name of new Set(all.filter((each) => listed.get(each.name) !== each).map((each) => each.name))) {
        yield* warn(
          `Two different models are named ${name}. The last one is used, and \`model\` comes after \`models\`.`
        )
      }
      const pool = new Pool<ModelDefinition, ModelClient>(hostScope)
      const callersScope = Effect.map(
        Effect.serviceOption(Scope.Scope),
        Option.getOrElse(() => hostScope)
      )
      const singles = new Map<string, ModelClient>()
      /** The listed models whose fallbacks are listed too. */
      const shared = new Map<string, ModelClient>()

      const define = (name: string, given: ModelDefinition | undefined): Effect.Effect<ModelDefinition, ModelError> => {
        const definition = given?.name === name ? given : listed.get(name)
        if (definition !== undefined) return Effect.succeed(definition)
        const message = `This host has no model named "${name}".${didYouMean(name, listed.keys())}`
        if (resolveModel === undefined) return new ModelError({ reason: "unknown-model", model: name, message })
        // The session supplies the services, and one that it lacks is a failure like any other.
        const resolved = Effect.suspend(() => resolveModel(name)) as Effect.Effect<ModelDefinition, ModelError>
        return Effect.catchAllDefect(resolved, (cause) => {
          const problem = `resolveModel failed for ${name}: ${describeError(cause)}`
          return new ModelError({ reason: "unknown-model", model: name, message: problem, cause })
        })
      }

      /** Connects with only the host's services, since other sessions will share the connection. */
      const open = (
        name: string,
        definition: ModelDefinition,
        scope: Scope.Scope
      ): Effect.Effect<ModelClient, ModelError> =>
        Effect.configProviderWith((provider) => {
          const services = context.pipe(Context.add(Scope.Scope, scope), Context.add(CallersConfig, provider))
          return Effect.map(
            Effect.mapInputContext(definition.connect, (_: Context.Context<never>) => services),
            (raw) => {
              const connected = { ...metered(name, survivingRefusals(raw)), withAccount: raw.withAccount }
              return { ...withRetries(connected, modelRetry, definition.maxConcurrent), fallback: definition.fallback }
            }
          )
        })

      /**
       * One model's client, without fallbacks. Its requests share one queue, whether it is the first choice or a
       * fallback.
       */
      const single = Effect.fnUntraced(function* (name: string, session: SessionModelsService | undefined) {
        const definition = yield* define(name, session?.given)
        const isListed = listed.get(name) === definition
        const connecting = pool.get(definition, (scope) => open(name, definition, scope))
        const known = isListed ? singles.get(name) : undefined
        const client =
          known ?? (yield* Scope.extend(connecting, isListed ? hostScope : (session?.scope ?? (yield* callersScope))))
        if (isListed) singles.set(name, client)
        return client
      })

      // Fallbacks are connected now, so that a missing key shows before the outage that they are there for.
      const connect = Effect.fnUntraced(function* (name: string, session: SessionModelsService | undefined) {
        if (session?.given?.name === name && (listed.get(name) ?? session.given) !== session.given) {
          yield* warn(`This session's model and one of the host's are both named ${name}. The session's is used.`)
        }
        const first = yield* single(name, session)
        const unusable = ({ reason, model, message }: ModelError): ModelError =>
          new ModelError({ reason, model, message: `A fallback of ${name} cannot be used. ${message}` })
        const others = yield* Effect.forEach(new Set(first.fallback?.filter((other) => other !== name)), (other) =>
          Effect.mapBoth(single(other, session), {
            onFailure: unusable,
            onSuccess: (client) => ({ name: other, client })
          })
        )
        const client = others.length === 0 ? first : withFallback({ name, client: first }, others)
        const isShared =
          session?.given === undefined && [name, ...(first.fallback ?? [])].every((each) => listed.has(each))
        if (isShared) shared.set(name, client)
        else if (session) (session.clients ??= new Map()).set(name, client)
        return client
      })

      return {
        defaultModel: model?.name,
        lists: (definition) => listed.get(definition.name) === definition,
        get: (name) =>
          Effect.flatMap(Effect.serviceOption(SessionModels), (found) => {
            const session = Option.getOrUndefined(found)
            const client = session?.clients?.get(name) ?? (session?.given ? undefined : shared.get(name))
            return client === undefined ? connect(name, session) : Effect.succeed(client)
          })
      }
    })
  )
