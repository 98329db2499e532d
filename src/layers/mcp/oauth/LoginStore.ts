import { createHash } from "node:crypto"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import writeFileAtomic from "write-file-atomic"
import { McpError } from "../../../services/McpConnector.js"
import { errorCode } from "../../shared/config/configFile.js"
import { describeError } from "../../shared/text/describeError.js"

const Text = Schema.optional(Schema.String)

const Grant = Schema.Struct({
  /** The authorization server that gave the tokens, and the only one that is ever sent them. */
  issuer: Schema.String,
  resource: Text,
  clientId: Schema.String,
  /** Stored only if it came from client registration. A configured secret stays in its config. */
  clientSecret: Schema.optional(Schema.Redacted(Schema.String)),
  clientAuthMethod: Text,
  accessToken: Schema.Redacted(Schema.String),
  refreshToken: Schema.optional(Schema.Redacted(Schema.String))
})
export type Grant = typeof Grant.Type

const Login = Schema.Struct({
  version: Schema.Literal(1),
  /** The grant in use. */
  grant: Schema.optional(Grant),
  /** The grants from other authorization servers that this server has used, by issuer. */
  otherGrants: Schema.optional(Schema.Record({ key: Schema.String, value: Grant })),
  /** What the next login asks for: the last login's scopes, and any that the server has demanded since. */
  scopes: Schema.Array(Schema.String)
})
export type Login = Omit<typeof Login.Type, "version">

/** An issuer is written both with and without a final slash. */
export const issuerKey = (issuer: string): string => issuer.replace(/\/$/, "")

/** All of a login's grants, by `issuerKey`. */
export const grantsOf = ({ grant, otherGrants = {} }: Login): Map<string, Grant> =>
  new Map([...Object.entries(otherGrants), ...(grant ? [[issuerKey(grant.issuer), grant] as const] : [])])

/** The login with this grant in use. That of another issuer is set aside, and not lost. */
export const withGrant = (login: Login, grant: Grant): Login => {
  const others = grantsOf(login)
  others.delete(issuerKey(grant.issuer))
  return { scopes: login.scopes, grant, ...(others.size > 0 && { otherGrants: Object.fromEntries(others) }) }
}

const LoginFile = Schema.parseJson(Login)

/** Logins by the server's address and then by issuer, never by its name: another config may use the same name for another server. */
export interface LoginStore {
  readonly read: (url: string) => Effect.Effect<Login, McpError>
  /** One at a time for each server, since a refresh token may be good only once. */
  readonly update: (
    url: string,
    change: (login: Login) => Effect.Effect<Login, McpError>
  ) => Effect.Effect<Login, McpError>
  readonly remove: (url: string) => Effect.Effect<boolean, McpError>
}

interface Texts {
  readonly get: (key: string) => Promise<string | undefined>
  readonly set: (key: string, text: string) => Promise<unknown>
  readonly delete: (key: string) => Promise<unknown>
}

const inMemory = (): Texts => {
  const texts = new Map<string, string>()
  return {
    get: async (key) => texts.get(key),
    set: async (key, text) => texts.set(key, text),
    delete: async (key) => texts.delete(key)
  }
}

const inFolder = (folder: string): Texts => {
  const file = (key: string): string => path.join(folder, `${key}.json`)
  return {
    get: (key) =>
      fs
        .readFile(file(key), "utf8")
        .catch((error) => (errorCode(error) === "ENOENT" ? undefined : Promise.reject(error))),
    set: async (key, text) => {
      await fs.mkdir(folder, { recursive: true, mode: 0o700 })
      await writeFileAtomic(file(key), text, { mode: 0o600 })
    },
    delete: (key) => fs.rm(file(key), { force: true })
  }
}

const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, McpError> =>
  Effect.tryPromise({
    try: work,
    catch: (error) =>
      new McpError({ reason: "unavailable", message: `Its stored login cannot be used: ${describeError(error)}` })
  })

const keyOf = (url: string): string => createHash("sha256").update(new URL(url).href).digest("hex")

/** Without a home, logins last as long as the process. */
export const makeLoginStore = (home: string | undefined): Effect.Effect<LoginStore> =>
  Effect.gen(function* () {
    const texts = home === undefined ? inMemory() : inFolder(path.join(home, "mcp-logins"))
    const lockOf = yield* Effect.cachedFunction((_key: string) => Effect.makeSemaphore(1))
    const locked = <A>(url: string, work: Effect.Effect<A, McpError>): Effect.Effect<A, McpError> =>
      Effect.flatMap(lockOf(keyOf(url)), (lock) => lock.withPermits(1)(work))

    // A damaged file counts as no login, which logging in again repairs. A parse error would quote the tokens.
    const read: LoginStore["read"] = (url) =>
      Effect.map(
        attempt(() => texts.get(keyOf(url))),
        (text) => Option.getOrElse(Schema.decodeUnknownOption(LoginFile)(text), () => ({ scopes: [] }))
      )

    const write = (url: string, login: Login): Effect.Effect<unknown, McpError> =>
      attempt(() => texts.set(keyOf(url), Schema.encodeSync(LoginFile)({ ...login, version: 1 })))

    return {
      read,
      update: (url, change) =>
        locked(
          url,
          Effect.flatMap(read(url), (old) =>
            Effect.tap(change(old), (next) => (next === old ? Effect.void : write(url, next)))
          )
        ),
      remove: (url) =>
        locked(
          url,
          Effect.zipLeft(
            Effect.map(read(url), ({ grant }) => grant !== undefined),
            attempt(() => texts.delete(keyOf(url)))
          )
        )
    }
  })
