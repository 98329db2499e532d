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
import {
  type AnyKey,
  type Credentials,
  credentialsFor,
  type Endpoint,
  keyVariablesOf,
  type Options
} from "./Endpoint.js"
import { Pool } from "./Pool.js"

/** The `ConfigProvider` of whoever has caused a model to connect. */
export class CallersConfig extends Context.Reference<CallersConfig>()("bridle/models/CallersConfig", {
  defaultValue: (): ConfigProvider.ConfigProvider | undefined => undefined
}) {}

type Connect = (endpoint: Endpoint) => Effect.Effect<ModelClient, ModelError, Scope.Scope | Attachments>

type UseAccount = <A>(use: (client: ModelClient) => Effect.Effect<A, ModelError>) => Effect.Effect<A, ModelError>

const identityOf = ({ key, headers }: Credentials): string =>
  [key?.value, ...headers.values.values()].map((secret) => secret && Redacted.value(secret)).join("\n")

const environment = Context.get(DefaultServices.liveServices, ConfigProvider.ConfigProvider)

/** `endpoint` has no credentials yet. */
export const connectPerKey = (endpoint: Endpoint, options: Options<AnyKey>, connect: Connect): ReturnType<Connect> =>
  Effect.gen(function* () {
    const read = credentialsFor(endpoint, options)
    const hasFixedHeaders = !Object.values(options.headers ?? {}).some(Config.isConfig)
    if (hasFixedHeaders && Redacted.isRedacted(options.apiKey)) return yield* connect({ ...endpoint, ...(yield* read) })

    // A program that wraps `connect` in a ConfigProvider has chosen where this model's key comes from.
    const provider = yield* Effect.configProviderWith(Effect.succeed)
    const isPinned = provider !== (yield* CallersConfig)
    const credentials = isPinned ? Effect.withConfigProvider(read, provider) : read
    const withAttachments = Effect.provideService(Attachments, yield* Attachments)
    const pool = new Pool<string, ModelClient>(yield* Effect.scope)
    const clients = new WeakMap<object, ModelClient>()

    const open =
      (found: Credentials) =>
      (scope: Scope.Scope): Effect.Effect<ModelClient, ModelError> =>
        Scope.extend(withAttachments(connect({ ...endpoint, ...found })), scope).pipe(
          Effect.tap((client) => void clients.set(client, client))
        )
    const usingPool: UseAccount = (use) =>
      Effect.flatMap(credentials, (found) => pool.use(identityOf(found), open(found), use))

    // Most keys come from the environment, and stay the same. That key's connection is kept open, and is used for as long
    // as the variables are as they were. Reading them through `Config` would cost an exception for each that is not set.
    const variables = keyVariablesOf(endpoint.provider).map((name) => [name, process.env[name]] as const)
    const isFromEnvironment = hasFixedHeaders && options.apiKey === undefined && provider === environment
    const usual = isFromEnvironment
      ? yield* Effect.flatMap(credentials, (found) => pool.get(identityOf(found), open(found)))
      : undefined
    const using: UseAccount = (use) =>
      Effect.configProviderWith((callers) =>
        usual &&
        (isPinned || callers === environment) &&
        variables.every(([name, value]) => process.env[name] === value)
          ? use(usual)
          : usingPool(use)
      )
    // Read the key now, so that a missing one fails early. A key from an Effect needs a session, so it is read later.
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
