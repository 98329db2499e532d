import * as path from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../services/decoding.js"
import { ConfigError } from "../../services/ConfigError.js"
import { defaultLimits, Limits } from "../../services/Limits.js"
import { type Notice, Notices } from "../../services/Notices.js"
import { builtInPermissionPresets, type PermissionChange } from "../../services/Permissions.js"
import { Settings, type SettingsService } from "../../services/Settings.js"

type Optional<T> = { readonly [Key in keyof T]?: T[Key] | undefined }

/** The permission options are what new sessions start with; `rules` hold for every session. */
export interface SettingsOptions
  extends PermissionChange, Optional<Omit<SettingsService, "permissions" | "limits" | "passEnv" | "withholdEnv">> {
  readonly limits?: Partial<Limits> | undefined
  readonly passEnv?: Optional<SettingsService["passEnv"]> | undefined
  /** Gets warnings that are meant for a person. By default they go to Effect's logger, at debug level. */
  readonly onNotice?: ((notice: Notice) => Effect.Effect<void>) | undefined
}

const absolute = (paths: ReadonlyArray<string> = []): Array<string> => paths.map((given) => path.resolve(given))

const makeSettings = (options: SettingsOptions, preset: string): Effect.Effect<SettingsService, ConfigError> =>
  Effect.gen(function* () {
    const limits = yield* Effect.mapError(
      Schema.validate(Limits)({ ...defaultLimits, ...options.limits }),
      (error) => new ConfigError({ field: "limits", problem: describeParseError(error) })
    )
    if (options.permissionPresets?.["custom"] !== undefined) {
      return yield* new ConfigError({
        field: "permissionPresets.custom",
        problem: "That name is reserved. Choose another."
      })
    }
    const { maxClosedSessions } = options
    if (maxClosedSessions !== undefined && !(Number.isInteger(maxClosedSessions) && maxClosedSessions >= 0)) {
      return yield* new ConfigError({ field: "maxClosedSessions", problem: "Give a whole number, 0 or more." })
    }
    if (maxClosedSessions !== undefined && options.home !== undefined) {
      const problem = "It limits a host that has no home. For stored sessions, use Retention of bridle/server."
      return yield* new ConfigError({ field: "maxClosedSessions", problem })
    }
    const { permission, sandbox, approval, network, allowDomains, git, addDirs, rules } = options
    const secretEnv = [...(options.secretEnv ?? [])]
    return {
      home: options.home === undefined ? undefined : path.resolve(options.home),
      maxClosedSessions,
      userHome: options.userHome === undefined ? undefined : path.resolve(options.userHome),
      workspace: path.resolve(options.workspace ?? "."),
      preset: options.preset ?? preset,
      modelAliases: options.modelAliases,
      permissions: { permission, sandbox, approval, network, allowDomains, git, addDirs, rules },
      permissionPresets: { ...builtInPermissionPresets, ...options.permissionPresets },
      limits,
      passEnv: { hooks: options.passEnv?.hooks ?? [], shell: options.passEnv?.shell ?? [] },
      secretEnv,
      withholdEnv: (names) =>
        Effect.sync(() => void secretEnv.push(...names.filter((name) => !secretEnv.includes(name)))),
      writable: options.writable ?? [],
      hide: options.hide ?? [],
      maxCacheBytes: options.maxCacheBytes,
      protect: absolute(options.protect),
      wake: options.wake,
      subagentApproval: options.subagentApproval,
      pluginDirs: absolute(options.pluginDirs),
      trusts: options.trusts ?? (() => Effect.succeed(false))
    }
  })

/** `preset` is the default for when the options name none. */
export const layer = (options: SettingsOptions, preset = "standard"): Layer.Layer<Settings | Notices, ConfigError> =>
  Layer.effectContext(
    Effect.map(makeSettings(options, preset), (settings) =>
      Context.make(Settings, settings).pipe(
        Context.add(Notices, { report: options.onNotice ?? (({ text }) => Effect.logDebug(text)) })
      )
    )
  )
