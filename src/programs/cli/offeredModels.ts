// The models that the chat and editors offer to switch to.
import * as Effect from "effect/Effect"
import type { AnyKey, Options } from "../../layers/models/Endpoint.js"
import { isProvider, type Provider, providers } from "../../layers/models/providers.js"
import type { ModelError } from "../../services/Models.js"
import { storedKey } from "./login/keys.js"
import { accessTo } from "./models.js"
import { type Setup, variable } from "./setup.js"

/** What a local server says that it has, or the catalogue's models of a hosted provider. */
export const modelsOf = (provider: Provider, options: Options<AnyKey>): Effect.Effect<Array<string>, ModelError> =>
  provider === "ollama" || provider === "openai-compatible"
    ? Effect.promise(() => import("../../layers/models/served.js")).pipe(
        Effect.flatMap(({ servedBy }) => servedBy(provider, options)),
        Effect.map((served) => served.map(({ id }) => id))
      )
    : Effect.promise(async () => (await import("../../layers/models/catalogue.js")).idsAt(provider))

/**
 * The model in use and the profile's models. Then the models of the current provider and of each provider that has a
 * key, unless that provider is in `unlisted` or its server is slow to answer.
 */
export const offeredModels = (
  setup: Setup,
  current: string | undefined,
  unlisted: ReadonlyArray<Provider> = []
): Effect.Effect<Array<string>> =>
  Effect.gen(function* () {
    const access = accessTo(setup)
    const hasKey = (provider: Provider): boolean =>
      providers[provider].keyVariables?.some(variable) === true ||
      (providers[provider].keyVariables !== undefined && storedKey(setup.home, provider, undefined) !== undefined)
    const usable = [current?.split("/")[0] ?? "", ...Object.keys(providers).filter(isProvider).filter(hasKey)]
      .filter(isProvider)
      .filter((provider) => !unlisted.includes(provider))
    const listed = yield* Effect.forEach(new Set(usable), (provider) => {
      const { options, withKeys } = access(current?.startsWith(`${provider}/`) ? current : `${provider}/`)
      return Effect.match(Effect.timeout(withKeys(modelsOf(provider, options)), "5 seconds"), {
        onSuccess: (ids) => ids.map((id) => `${provider}/${id}`),
        onFailure: () => []
      })
    })
    const named = [current, setup.model?.trim(), ...Object.keys(setup.profile.values.models ?? {})]
    return [...new Set([...named.flatMap((name) => name ?? []), ...listed.flat()])]
  })
