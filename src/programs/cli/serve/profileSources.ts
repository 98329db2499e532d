import * as path from "node:path"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { readConfigFile } from "../../../layers/shared/config/configFile.js"
import { OneOrMany } from "../../../layers/shared/config/decodeDocument.js"
import type { YamlDocument } from "../../../layers/shared/config/yamlFile.js"
import { Name } from "../../../layers/webhooks/rules/ask.js"
import { readSecrets } from "../../../layers/webhooks/sources/endpoint.js"
import * as WebhookSource from "../../../layers/webhooks/WebhookSource.js"
import type { ConfigError } from "../../../services/ConfigError.js"
import { healthPaths } from "../../server/Server.js"
import { resolvePath } from "../paths.js"

const secretFileBytes = 64 * 1024

export const Kind = Schema.Literal("github", "standard")

// Its message does not repeat the value, which may be the secret itself.
const VariableName = Schema.String.pipe(
  Schema.pattern(/^[A-Za-z_]\w*$/, { message: () => "Give the name of an environment variable, with no $ before it" })
)

export const SourceEntry = Schema.Struct({
  kind: Kind,
  path: Schema.String.pipe(
    Schema.pattern(/^(\/[\w.~-]+)+$/, { message: () => "Write a path like /github, with no slash at the end" })
  ),
  name: Schema.optional(Name),
  secretEnv: Schema.optional(OneOrMany(VariableName)),
  secretFile: Schema.optional(OneOrMany(Schema.NonEmptyString))
})

export interface ProfileSource {
  readonly kind: typeof Kind.Type
  readonly name: string
  readonly path: string
  readonly app: WebhookSource.Source
}

const fromFile = (file: string): WebhookSource.Secret =>
  Effect.map(readConfigFile(file, secretFileBytes), (text = "") => Redacted.make(text.trim()))

const isReserved = (route: string): boolean => healthPaths.includes(route) || /^\/api(\/|$)/.test(route)

export const loadSources = (
  document: YamlDocument,
  entries: ReadonlyArray<typeof SourceEntry.Type>
): Effect.Effect<ReadonlyArray<ProfileSource>, ConfigError> =>
  Effect.gen(function* () {
    const sources: Array<ProfileSource> = []
    for (const [index, entry] of entries.entries()) {
      const fault = (key: string, problem: string): ConfigError =>
        document.errorAt(["webhooks", "sources", index, key], problem)
      const { kind, name = entry.path.slice(1), secretEnv = [] } = entry
      if (isReserved(entry.path)) return yield* fault("path", "The server uses this path itself. Choose another.")
      if (sources.some((other) => other.path === entry.path)) return yield* fault("path", "Two sources have this path.")
      if (sources.some((other) => other.name === name)) return yield* fault("name", `Two sources are named "${name}".`)

      const files = (entry.secretFile ?? []).map((file) => resolvePath(file, path.dirname(document.file)))
      const secret = [...secretEnv.map((variable) => Config.redacted(variable)), ...files.map(fromFile)]
      if (secret.length === 0) return yield* fault("secretEnv", "A source needs secretEnv or secretFile.")
      if ((yield* readSecrets(secret)).length === 0) {
        // Print a variable's name only if it is in capitals. Anything else may be a secret pasted in the wrong place.
        const places = [
          ...secretEnv.map((each) => (/^[A-Z][A-Z0-9]*_[A-Z0-9_]*$/.test(each) ? each : "its variable")),
          ...files
        ]
        yield* Effect.logWarning(`${entry.path} answers 503 until a secret is set in ${places.join(" or ")}.`)
      }
      sources.push({ kind, name, path: entry.path, app: WebhookSource[kind]({ name, secret }) })
    }
    return sources
  })
