import * as ConfigProvider from "effect/ConfigProvider"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Model from "../../layers/models/Model.js"
import type * as ModelsLive from "../../layers/models/ModelsLive.js"
import { ConfigError } from "../../services/ConfigError.js"
import type { ModelDefinition, ModelError } from "../../services/Models.js"
import { profileError } from "./profile.js"
import { type Setup, variable } from "./setup.js"

export const noModelHelp: string = [
  "No model is set. Choose one with --model PROVIDER/NAME, BRIDLE_MODEL, or model: in ~/.bridle/profile.yml.",
  "Hosted: --model deepseek/deepseek-flash with DEEPSEEK_API_KEY set (also anthropic/NAME, openai/NAME).",
  "Local: --model ollama/NAME, or --model openai-compatible/NAME --base-url http://127.0.0.1:8080/v1."
].join("\n")

const providerOf = (model: string | undefined): string | undefined => model?.trim().split("/")[0]

const withoutSharedKey = (definition: ModelDefinition): ModelDefinition => {
  const others = Object.entries(process.env).flatMap(([name, value = ""]) =>
    name === "BRIDLE_API_KEY" ? [] : [[name, value] as const]
  )
  return {
    ...definition,
    connect: Effect.withConfigProvider(definition.connect, ConfigProvider.fromMap(new Map(others)))
  }
}

/**
 * A base URL and `BRIDLE_API_KEY` belong to the provider that they were given with. A session that changes to another
 * provider sends neither its prompts to that address nor that key to the other provider.
 */
export const modelOptions = ({ model, flags, profile }: Setup): Effect.Effect<ModelsLive.Options, ConfigError> =>
  Effect.gen(function* () {
    const { values } = profile
    // With no model set, as when resuming, it is the provider of the first one that is used.
    let chosen = providerOf(model)

    const resolveModel = (name: string): Effect.Effect<ModelDefinition, ModelError> => {
      const provider = providerOf(name)
      chosen ??= provider
      const { stallSeconds, ...settings } = values.models?.[name] ?? {}
      const baseUrl =
        (provider === chosen ? flags.baseUrl : undefined) ??
        settings.baseUrl ??
        (provider === (providerOf(values.model) ?? chosen) ? values.baseUrl : undefined)
      const stallTimeout = stallSeconds === undefined ? undefined : Duration.seconds(stallSeconds)
      const definition = Model.fromName(name, { ...settings, baseUrl, stallTimeout })
      return provider === chosen ? definition : Effect.map(definition, withoutSharedKey)
    }

    const blame = ({ message: problem }: ModelError): ConfigError => {
      if (flags.model !== undefined) return new ConfigError({ field: "--model", problem })
      if (variable("BRIDLE_MODEL") !== undefined) return new ConfigError({ field: "BRIDLE_MODEL", problem })
      return profileError(profile, ["model"], problem)
    }
    return { resolveModel, model: model === undefined ? undefined : yield* Effect.mapError(resolveModel(model), blame) }
  })
