// What the profile can say about one model, under `models.NAME`.
import * as Config from "effect/Config"
import * as Duration from "effect/Duration"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import type { HeaderValue } from "../../layers/models/headers.js"
import type * as Model from "../../layers/models/Model.js"
import { Price } from "../../layers/models/prices.js"
import { OneOrMany } from "../../layers/shared/config/decodeDocument.js"
import { JsonObject } from "../../services/Message.js"

const reference = /\$\{(?:env:)?([A-Za-z_]\w*)\}/g

const Count = Schema.optional(Schema.Int.pipe(Schema.positive()))

/** The message leaves the value out, as it may be a secret. */
const HeaderText = Schema.String.pipe(
  Schema.filter((text) => !/\$\{|(^|\s)\$[A-Z_]/.test(text.replace(reference, "")) || "Write a variable as ${NAME}")
)

export const ModelSettings = Schema.Struct({
  baseUrl: Schema.optional(Schema.NonEmptyString),
  contextWindow: Count,
  images: Schema.optional(Schema.Boolean),
  stallSeconds: Schema.optional(Schema.Positive),
  providerOptions: Schema.optional(JsonObject),
  headers: Schema.optional(Schema.Record({ key: Schema.String, value: HeaderText })),
  price: Schema.optional(Price),
  fallback: Schema.optional(OneOrMany(Schema.compose(Schema.Trim, Schema.NonEmptyString))),
  maxConcurrent: Count
})
export type ModelSettings = typeof ModelSettings.Type

const variablesIn = (text: string): Array<string> => [...text.matchAll(reference)].map(([, name = ""]) => name)

/** The variables that headers are filled from. Commands and hooks do not get them. */
export const headerVariables = (models: Readonly<Record<string, ModelSettings>> = {}): Array<string> =>
  Object.values(models).flatMap(({ headers = {} }) => Object.values(headers).flatMap(variablesIn))

/** Filled in when the model is first used, so a variable that another model needs may be unset. */
const toHeaderValue = (text: string): HeaderValue => {
  const names = variablesIn(text)
  if (names.length === 0) return text
  const valueOf = (name: string): string => process.env[name]?.trim() ?? ""
  return Config.suspend(() => {
    const unset = names.find((name) => valueOf(name) === "")
    return unset === undefined
      ? Config.succeed(Redacted.make(text.replace(reference, (_, name: string) => valueOf(name))))
      : Config.fail(`Set the variable ${unset}.`)
  })
}

export const toOptions = ({ stallSeconds, headers, ...settings }: ModelSettings): Model.Options => ({
  ...settings,
  stallTimeout: stallSeconds === undefined ? undefined : Duration.seconds(stallSeconds),
  headers: headers && Record.map(headers, toHeaderValue)
})
