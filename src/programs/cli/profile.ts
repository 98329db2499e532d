import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { decodeDocument, OneOrMany } from "../../layers/shared/config/decodeDocument.js"
import type { YamlDocument } from "../../layers/shared/config/yamlFile.js"
import { ConfigError } from "../../services/ConfigError.js"
import { defaultLimits, Limits } from "../../services/Limits.js"
import { ApprovalPolicy, GitMode, NetworkMode, PermissionPreset, SandboxMode } from "../../services/Permissions.js"
import { ModelSettings } from "./modelSettings.js"
import { resolvePath } from "./paths.js"
import { AllowDomains } from "../../layers/shared/network/allowList.js"

const Text = Schema.optional(Schema.NonEmptyString)
const Texts = Schema.optional(OneOrMany(Schema.NonEmptyString))

const ProfileValues = Schema.Struct({
  model: Text,
  baseUrl: Text,
  models: Schema.optional(Schema.Record({ key: Schema.String, value: ModelSettings })),
  modelAliases: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.NonEmptyString })),
  preset: Text,
  presetRoots: Texts,
  permission: Text,
  sandbox: Schema.optional(SandboxMode),
  approval: Schema.optional(ApprovalPolicy),
  network: Schema.optional(NetworkMode),
  allowDomains: Schema.optional(AllowDomains),
  git: Schema.optional(GitMode),
  permissionPresets: Schema.optional(Schema.Record({ key: Schema.String, value: PermissionPreset })),
  rules: Schema.optional(Schema.Struct({ allow: Texts, ask: Texts, deny: Texts })),
  hooks: Schema.optional(OneOrMany(Schema.Literal("claude-code", "codex"))),
  mcpConfig: Texts,
  pluginDirs: Texts,
  ignoreUnused: Texts,
  passEnv: Schema.optional(Schema.Struct({ hooks: Texts, shell: Texts })),
  writable: Texts,
  hide: Texts,
  maxCacheBytes: Schema.optional(Schema.Int.pipe(Schema.positive())),
  workspaces: Texts,
  sessions: Schema.optional(Schema.Struct({ retentionDays: Schema.optional(Schema.Int.pipe(Schema.positive())) })),
  limits: Schema.optional(Schema.partialWith(Limits, { exact: true })),
  // These are decoded from the document by the features that they belong to.
  plugins: Schema.optional(Schema.Unknown),
  webhooks: Schema.optional(Schema.Unknown),
  schedules: Schema.optional(Schema.Unknown)
})

export interface Profile {
  readonly file: string
  /** Paths are absolute, except `writable` and `hide`, which start at each session's workspace. */
  readonly values: typeof ProfileValues.Type
  /** Absent when there is no such file. */
  readonly document?: YamlDocument
}

export const loadProfile = (file: string, need: "optional" | "required"): Effect.Effect<Profile, ConfigError> =>
  Effect.gen(function* () {
    const yaml = fs.existsSync(file)
      ? yield* Effect.promise(() => import("../../layers/shared/config/yamlFile.js"))
      : undefined
    const document = yaml && (yield* yaml.readYamlFile(file, defaultLimits))
    if (document === undefined) {
      const misnamed = file.replace(/\.yml$/, ".yaml")
      if (need === "required") return yield* new ConfigError({ file, problem: "There is no such profile." })
      if (fs.existsSync(misnamed)) return yield* new ConfigError({ file: misnamed, problem: `Rename it to ${file}.` })
      return { file, values: {} }
    }
    const values = yield* decodeDocument(ProfileValues, document)
    const absolute = (paths: ReadonlyArray<string> = []): Array<string> =>
      paths.map((given) => resolvePath(given, path.dirname(file)))
    return {
      file,
      document,
      values: {
        ...values,
        presetRoots: absolute(values.presetRoots),
        mcpConfig: absolute(values.mcpConfig),
        pluginDirs: absolute(values.pluginDirs),
        workspaces: absolute(values.workspaces)
      }
    }
  })

/** A fault in the value of one of the profile's keys. */
export const profileError = (
  { file, document }: Profile,
  at: ReadonlyArray<PropertyKey>,
  problem: string
): ConfigError => document?.errorAt(at, problem) ?? new ConfigError({ file, problem })
