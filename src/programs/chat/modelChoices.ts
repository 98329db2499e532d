import * as Effect from "effect/Effect"
import type { Options } from "../../layers/models/Endpoint.js"
import { isProvider, type Provider, providers } from "../../layers/models/providers.js"
import type { ModelError } from "../../services/Models.js"
import { storedKey } from "../cli/login/keys.js"
import { accessTo } from "../cli/models.js"
import { type Setup, variable } from "../cli/setup.js"
import type { MenuChoice } from "./terminal/Menu.js"
import type { Terminal } from "./terminal/Terminal.js"

/** What a local server says that it has, or the catalogue's models of a hosted provider. */
export const modelsOf = (provider: Provider, options: Options): Effect.Effect<Array<string>, ModelError> =>
  provider === "ollama" || provider === "openai-compatible"
    ? Effect.promise(() => import("../../layers/models/served.js")).pipe(
        Effect.flatMap(({ servedBy }) => servedBy(provider, options)),
        Effect.map((served) => served.map(({ id }) => id))
      )
    : Effect.promise(async () => (await import("../../layers/models/catalogue.js")).idsAt(provider))

/** Offers the profile's models, and those of the present provider and of each that has a key. */
export const pickModel = (
  setup: Setup,
  terminal: Terminal,
  current: string | undefined
): Effect.Effect<string | undefined> =>
  Effect.gen(function* () {
    const access = accessTo(setup)
    const hasKey = (provider: Provider): boolean =>
      providers[provider].keyVariables?.some(variable) === true ||
      (providers[provider].keyVariables !== undefined && storedKey(setup.home, provider, undefined) !== undefined)
    const usable = [current?.split("/")[0] ?? "", ...Object.keys(providers).filter(isProvider).filter(hasKey)]
    const listed = yield* Effect.forEach(new Set(usable.filter(isProvider)), (provider) => {
      const { options, withKeys } = access(current?.startsWith(`${provider}/`) ? current : `${provider}/`)
      return Effect.match(withKeys(modelsOf(provider, options)), {
        onSuccess: (ids) => ids.map((id) => `${provider}/${id}`),
        onFailure: () => []
      })
    })
    const names = [...(current ? [current] : []), ...Object.keys(setup.profile.values.models ?? {}), ...listed.flat()]
    const choices = [...new Set(names)].map((name): MenuChoice => ({
      value: name,
      label: name,
      description: name === current ? "in use" : undefined
    }))
    return yield* terminal.dialog((dialog) => dialog.read([], "Model: ", { choices, orTyped: true }))
  })
