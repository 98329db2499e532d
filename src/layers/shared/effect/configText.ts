import * as Config from "effect/Config"
import type * as ConfigError from "effect/ConfigError"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Effect from "effect/Effect"

const environment = Context.get(DefaultServices.liveServices, ConfigProvider.ConfigProvider)

/**
 * A variable from the caller's `ConfigProvider`, or "" if it is not set. Effect's default provider makes an exception,
 * stack and all, for each variable that it lacks, which is too much for every request. So that one is read directly.
 */
export const configText = (name: string): Effect.Effect<string, ConfigError.ConfigError> =>
  Effect.configProviderWith((provider) =>
    provider === environment ? Effect.succeed(process.env[name] ?? "") : Config.withDefault(Config.string(name), "")
  )
