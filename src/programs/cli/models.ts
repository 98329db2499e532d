import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Model from "../../layers/models/Model.js"
import type * as ModelsLive from "../../layers/models/ModelsLive.js"
import { ConfigError } from "../../services/ConfigError.js"
import type { ModelDefinition, ModelError } from "../../services/Models.js"
import { loginFor } from "./login/keys.js"
import { toOptions } from "./modelSettings.js"
import { profileError } from "./profile.js"
import { type Setup, variable } from "./setup.js"

export const noModelHelp: string = [
  "No model is set. Choose one with --model PROVIDER/NAME, BRIDLE_MODEL, or model: in ~/.bridle/profile.yml.",
  "Hosted: --model deepseek/deepseek-flash with DEEPSEEK_API_KEY set (also anthropic/, openai/, google/, openrouter/).",
  "Local: --model ollama/NAME, or --model openai-compatible/NAME --base-url http://127.0.0.1:8080/v1."
].join("\n")

const providerOf = (model: string | undefined): string | undefined => model?.trim().split("/")[0]

const withoutSharedKey = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
  const others = Object.entries(process.env).flatMap(([name, value = ""]) =>
    name === "BRIDLE_API_KEY" ? [] : [[name, value] as const]
  )
  return Effect.withConfigProvider(effect, ConfigProvider.fromMap(new Map(others)))
}

export interface ModelAccess {
  readonly options: Model.Options<Model.AnyKey>
  /** Wrap any effect that reads the model's key in this. */
  readonly withKeys: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
}

/**
 * A base URL and `BRIDLE_API_KEY` belong to the provider that they were given with. A session that changes to another
 * provider sends neither its prompts to that address nor that key to the other provider.
 */
export const accessTo = ({ home, model, flags, profile: { values } }: Setup): ((name: string) => ModelAccess) => {
  // With no model set, as when resuming, they belong to the provider of the first model that is used.
  let chosen = providerOf(model)
  return (name) => {
    const provider = providerOf(name)
    chosen ??= provider
    const settings = values.models?.[name] ?? {}
    const baseUrl =
      (provider === chosen ? flags.baseUrl : undefined) ??
      settings.baseUrl ??
      (provider === (providerOf(values.model) ?? chosen) ? values.baseUrl : undefined)
    const options = { ...toOptions(settings), baseUrl }
    const login = loginFor(home, provider, options, provider === chosen)
    return { options: { ...options, ...login }, withKeys: provider === chosen ? identity : withoutSharedKey }
  }
}

export const modelOptions = (setup: Setup): Effect.Effect<ModelsLive.Options, ConfigError> =>
  Effect.gen(function* () {
    const { model, flags, profile } = setup
    const access = accessTo(setup)
    /** One definition for each name, so that all sessions share the model's connection and its queue of requests. */
    const defined = new Map<string, ModelDefinition>()
    const resolveModel = (name: string): Effect.Effect<ModelDefinition, ModelError> => {
      const { options, withKeys } = access(name)
      return Effect.map(Model.fromName(name, options), (found) => {
        const definition = defined.get(name) ?? { ...found, connect: withKeys(found.connect) }
        defined.set(name, definition)
        return definition
      })
    }

    const blame = ({ message: problem }: ModelError): ConfigError => {
      if (flags.model !== undefined) return new ConfigError({ field: "--model", problem })
      if (variable("BRIDLE_MODEL") !== undefined) return new ConfigError({ field: "BRIDLE_MODEL", problem })
      return profileError(profile, ["model"], problem)
    }
    return { resolveModel, model: model === undefined ? undefined : yield* Effect.mapError(resolveModel(model), blame) }
  })
