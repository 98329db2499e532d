// What a preset's row and a config file's entry have in common.
import * as Schema from "effect/Schema"
import type { OAuthClient } from "../../../services/McpConnector.js"
import type { McpPolicy } from "../../../services/McpSupervisor.js"

export const Lifetime = Schema.Literal("preset", "workspace", "session").annotations({
  message: () => ({ message: 'Use "preset", "workspace" or "session".', override: true })
})

export const ToolSearch = Schema.Literal("auto", "always", "never").annotations({
  message: () => ({ message: 'Use "auto", "always" or "never".', override: true })
})

export const Names = Schema.Array(Schema.String)

/** Text that may also be written as a number or a boolean, since people leave the quotes off a port or a switch. */
export const Text = Schema.transform(
  Schema.Union(Schema.String, Schema.Number, Schema.Boolean).annotations({
    message: () => ({ message: "Expected text.", override: true })
  }),
  Schema.String,
  { decode: String, encode: (text) => text }
)

export const oauthFields = {
  clientId: Schema.optional(Schema.String),
  clientSecret: Schema.optional(Schema.String),
  clientMetadataUrl: Schema.optional(Schema.String),
  callbackPort: Schema.optional(Schema.Int.pipe(Schema.between(1, 65_535))),
  scopes: Schema.optional(Names),
  grantType: Schema.optional(Schema.Literal("authorization_code", "client_credentials")),
  privateKey: Schema.optional(Schema.String),
  signingAlgorithm: Schema.optional(Schema.String),
  issuer: Schema.optional(Schema.String),
  allowMissingPkce: Schema.optional(Schema.Boolean),
  allowIssuerMismatch: Schema.optional(Schema.Boolean)
}

/** What is wrong with the combination of `oauth` keys, given that each is valid by itself. */
export const oauthFault = ({ grantType, clientId, clientSecret, privateKey }: OAuthClient = {}): string | undefined => {
  if (grantType !== "client_credentials") {
    return privateKey === undefined ? undefined : 'A privateKey needs the grantType "client_credentials".'
  }
  return clientId && !clientSecret !== !privateKey
    ? undefined
    : "Client credentials are a clientId, and either a clientSecret or a privateKey."
}

/** What is wrong with a server's address, without quoting it. */
export const urlFault = (text: string): string | undefined => {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    return "Give an address that starts with http:// or https://."
  return url.username || url.password
    ? "Put the credentials in an Authorization header, not in the address."
    : undefined
}

export const headerFault = (name: string, value: string): string | undefined => {
  try {
    new Headers([[name, value]])
    return undefined
  } catch {
    return "A header cannot hold these characters."
  }
}

type Settable = { readonly [Key in keyof McpPolicy]?: McpPolicy[Key] | undefined }

/** The policy that these settings give. Keys that were not given are left out, so that their defaults hold. */
export const policyOf = (given: Settable): Partial<McpPolicy> =>
  Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined))
