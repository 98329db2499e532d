// Keys that `bridle login` stored. They are under Bridle's home, which the sandbox hides.
import { isUtf8 } from "node:buffer"
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type { AnyKey, Options } from "../../../layers/models/Endpoint.js"
import { isProvider, providers } from "../../../layers/models/providers.js"
import { notUtf8 } from "../../../layers/shared/config/configFile.js"
import { describeError } from "../../../layers/shared/text/describeError.js"
import { parseJson } from "../../../layers/shared/text/json.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { variable } from "../setup.js"

/** Without `baseUrl`, it is for the provider's own address. */
const StoredKey = Schema.Struct({ key: Schema.String, baseUrl: Schema.optional(Schema.String) })
type StoredKey = typeof StoredKey.Type

const KeyFile = Schema.parseJson(
  Schema.Struct({ version: Schema.Literal(1), keys: Schema.Record({ key: Schema.String, value: StoredKey }) }),
  { space: 2 }
)

type Keys = Readonly<Record<string, StoredKey>>

export const keyFile = (home: string): string => path.join(home, "keys.json")

/** No message quotes the file, since it holds keys. */
const decodeKeys = (bytes: Uint8Array): Either.Either<Keys, string> => {
  if (!isUtf8(bytes)) return Either.left(notUtf8)
  const text = new TextDecoder().decode(bytes)
  return Either.mapBoth(Schema.decodeEither(KeyFile)(text), {
    onRight: ({ keys }) => keys,
    onLeft: () =>
      parseJson(text) === undefined
        ? 'This is not valid JSON, which has no comments or trailing commas. Mend it, or delete it and run "bridle login".'
        : 'It is not a key file that this version can read. Delete it, and run "bridle login" again.'
  })
}

const readKeys = (home: string): Either.Either<Keys, ConfigError> => {
  const file = keyFile(home)
  if (!fs.existsSync(file)) return Either.right({})
  return Either.try({ try: () => fs.readFileSync(file), catch: describeError }).pipe(
    Either.flatMap(decodeKeys),
    Either.mapLeft((problem) => new ConfigError({ file, problem }))
  )
}

const addressOf = (baseUrl: string | undefined): string | undefined =>
  baseUrl && (URL.parse(baseUrl)?.origin ?? baseUrl)

/** A model's options for the provider's stored key. A key goes only to the server that it was stored for. */
export const storedKey = (
  home: string,
  provider: string,
  baseUrl: string | undefined
): Pick<Options<AnyKey>, "apiKey" | "keySource"> | undefined => {
  const keys = readKeys(home)
  if (Either.isLeft(keys)) return { apiKey: Effect.fail(keys.left) }
  const stored = keys.right[provider]
  if (stored?.key === undefined || addressOf(stored.baseUrl) !== addressOf(baseUrl)) return undefined
  return { apiKey: Redacted.make(stored.key), keySource: `${keyFile(home)} ("bridle login ${provider}" replaces it)` }
}

/** The stored key, unless a variable or a header gives one. `BRIDLE_API_KEY` counts if the provider `takesSharedKey`. */
export const loginFor = (
  home: string,
  provider: string | undefined,
  { baseUrl, headers = {} }: Options<AnyKey>,
  takesSharedKey: boolean
): ReturnType<typeof storedKey> => {
  if (provider === undefined || !isProvider(provider)) return undefined
  const variables = [...(takesSharedKey ? ["BRIDLE_API_KEY"] : []), ...(providers[provider].keyVariables ?? [])]
  const isInHeader = Object.keys(headers).some((name) => /^(authorization|(x-)?api-key)$/i.test(name))
  return isInHeader || variables.some(variable) ? undefined : storedKey(home, provider, baseUrl)
}

/** Stores the provider's key or, given none, removes it. Gives whether there was one before. */
export const saveKey = (
  home: string,
  provider: string,
  stored: StoredKey | undefined
): Effect.Effect<boolean, ConfigError> =>
  Effect.flatMap(
    Effect.suspend(() => readKeys(home)),
    ({ [provider]: old, ...others }) =>
      Effect.tryPromise({
        try: async () => {
          const keys = stored === undefined ? others : { ...others, [provider]: stored }
          const { default: writeFileAtomic } = await import("write-file-atomic")
          fs.mkdirSync(home, { recursive: true, mode: 0o700 })
          await writeFileAtomic(keyFile(home), `${Schema.encodeSync(KeyFile)({ version: 1, keys })}\n`, { mode: 0o600 })
          return old !== undefined
        },
        catch: (error) =>
          new ConfigError({ file: keyFile(home), problem: `It was not changed: ${describeError(error)}` })
      })
  )
