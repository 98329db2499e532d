// A key that comes from `Config` or an Effect is read for each request, and each key has a connection of its own.
import * as Config from "effect/Config"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import { Attachments } from "../../services/Attachments.js"
import type { ModelClient, ModelError } from "../../services/Models.js"
import { type Credentials, credentialsFor, type Endpoint, keyVariablesOf, type Options } from "./Endpoint.js"
import { Pool } from "./Pool.js"

/** The `ConfigProvider` of whoever has caused a model to connect. */
export class CallersConfig extends Context.Reference<CallersConfig>()("bridle/models/CallersConfig", {
  defaultValue: (): ConfigProvider.ConfigProvider | undefined => undefined
}) {}

type Connect = (endpoint: Endpoint) => Effect.Effect<ModelClient, ModelError, Scope.Scope | Attachments>

const identityOf = ({ key, headers }: Credentials): string =>
  [key?.value, ...headers.values.values()].map((secret) => secret && Redacted.value(secret)).join("\n")

const environment = Context.get(DefaultServices.liveServices, ConfigProvider.ConfigProvider)

/**
 * For credentials that come from these variables alone. Effect's default provider makes an exception, stack and all, for
 * each that is not set. So while a caller has that provider and the variables stay the same, the last reading holds.
 */
const whileUnchanged = (
  variables: ReadonlyArray<string>,
  read: Effect.Effect<Credentials, ModelError>
): Effect.Effect<Credentials, ModelError> => {
  let last: { readonly values: string; readonly found: Credentials } | undefined
  return Effect.configProviderWith((provider) => {
    if (provider !== environment) return read
    const values = JSON.stringify(variables.map((name) => process.env[name]))
    if (last?.values === values) return Effect.succeed(last.found)
    return Effect.tap(read, (found) => void (last = { values, found }))
  })
}

/** `endpoint` has no credentials yet. */
export const connectPerKey = (endpoint: Endpoint, options: Options, connect: Connect): ReturnType<Connect> =>
  Effect.gen(function* () {
    const readAfresh = credentialsFor(endpoint, options)
    const hasFixedHeaders = !Object.values(options.headers ?? {}).some(Config.isConfig)
    if (hasFixedHeaders && Redacted.isRedacted(options.apiKey))
      return yield* connect({ ...endpoint, ...(yield* readAfresh) })
    const read =
      hasFixedHeaders && options.apiKey === undefined
        ? whileUnchanged(keyVariablesOf(endpoint.provider), readAfresh)
        : readAfresh

    // A program that wraps `connect` in a ConfigProvider has chosen where this model's key comes from.
    const provider = yield* Effect.configProviderWith(Effect.succeed)
    const credentials = provider === (yield* CallersConfig) ? read : Effect.withConfigProvider(read, provider)
    const withAttachments = Effect.provideService(Attachments, yield* Attachments)
    const pool = new Pool<string, ModelClient>(yield* Effect.scope)
    const clients = new WeakMap<object, ModelClient>()

    const open = (found: Credentials, scope: Scope.Scope): Effect.Effect<ModelClient, ModelError> =>
      Scope.extend(withAttachments(connect({ ...endpoint, ...found })), scope).pipe(
        Effect.tap((client) => void clients.set(client, client))
      )
    const using = <A>(use: (client: ModelClient) => Effect.Effect<A, ModelError>): Effect.Effect<A, ModelError> =>
      Effect.flatMap(credentials, (found) => pool.use(identityOf(found), (scope) => open(found, scope), use))
    // A missing key shows at once. An Effect has to wait for a session.
    if (!Effect.isEffect(options.apiKey) || Config.isConfig(options.apiKey)) yield* using(() => Effect.void)

    const { cost, contextWindow, images = true } = endpoint
    return {
      cost,
      withAccount: using,
      info: Effect.orElseSucceed(
        using(({ info }) => info),
        () => ({ contextWindow, images })
      ),
      generate: (request, onDelta, given) => {
        const send = (client: ModelClient): ReturnType<ModelClient["generate"]> =>
          client.generate(request, onDelta, given)
        const known = given?.account && clients.get(given.account)
        return known ? send(known) : using(send)
      }
    }
  })
