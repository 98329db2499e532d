import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { ConfigError } from "../../services/ConfigError.js"
import type { SettingsService } from "../../services/Settings.js"
import type { HostFlags } from "./flags.js"
import { existingFolder, resolvePath } from "./paths.js"
import { loadProfile, type Profile, profileError } from "./profile.js"
import { pluginFolder } from "./setups/installedPlugins.js"
import * as Trust from "./trust/Trust.js"

/** What the flags, the environment and the profile chose, in that order. Lists add up. Paths are absolute. */
export interface Setup {
  readonly flags: Partial<HostFlags>
  readonly profile: Profile
  /** `BRIDLE_HOME`. */
  readonly home: string
  readonly userHome: string
  readonly workspace: string
  readonly model: string | undefined
  readonly hooks: ReadonlyArray<"claude-code" | "codex">
  readonly mcpConfig: ReadonlyArray<string>
  /** Undefined if neither the flags nor the profile have a list. */
  readonly allowDomains: ReadonlyArray<string> | undefined
  readonly addDirs: ReadonlyArray<string>
  readonly pluginDirs: ReadonlyArray<string>
  readonly presetRoots: { readonly flags: ReadonlyArray<string>; readonly profile: ReadonlyArray<string> }
  readonly trusts: SettingsService["trusts"]
}

/** An empty variable is an unset one. */
export const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined

const unique = <A>(...lists: ReadonlyArray<ReadonlyArray<A> | undefined>): Array<A> => [
  ...new Set(lists.flatMap((list) => list ?? []))
]

type Homes = Pick<Setup, "home" | "userHome">

const usualHomes = (): Homes => ({ home: resolvePath(variable("BRIDLE_HOME") ?? "~/.bridle"), userHome: os.homedir() })

/** Takes whichever of the shared flags the command has. */
export const loadSetup = (
  flags: Partial<HostFlags>,
  { home, userHome }: Homes = usualHomes()
): Effect.Effect<Setup, ConfigError> =>
  Effect.gen(function* () {
    const workspace = yield* existingFolder(flags.cwd ?? ".", "--cwd")
    const profile = yield* flags.profile === undefined
      ? loadProfile(path.join(home, "profile.yml"), "optional")
      : loadProfile(resolvePath(flags.profile), "required")

    const folderOf = (given: string, field: string): Effect.Effect<string, ConfigError> =>
      /plugin/.test(field) ? pluginFolder(given, field, { userHome, workspace }) : existingFolder(given, field)
    const flagFolders = (given: ReadonlyArray<string> = [], flag: string): Effect.Effect<Array<string>, ConfigError> =>
      Effect.forEach(given, (folder) => folderOf(folder, flag))
    const profileFolders = (key: "presetRoots" | "pluginDirs"): Effect.Effect<Array<string>, ConfigError> =>
      Effect.forEach(profile.values[key] ?? [], (folder, index) =>
        Effect.mapError(folderOf(folder, key), ({ file, message, problem }) =>
          profileError(profile, [key, index], file === undefined ? problem : message)
        )
      )

    return {
      flags,
      profile,
      home,
      userHome,
      workspace,
      model: flags.model ?? variable("BRIDLE_MODEL") ?? profile.values.model,
      hooks: unique(flags.hooks, profile.values.hooks),
      mcpConfig: unique(
        flags.mcpConfig?.map((file) => resolvePath(file)),
        profile.values.mcpConfig
      ),
      allowDomains: flags.allowDomains?.length
        ? [...(profile.values.allowDomains ?? []), ...flags.allowDomains]
        : profile.values.allowDomains,
      addDirs: yield* flagFolders(flags.addDirs, "--add-dir"),
      pluginDirs: unique(yield* flagFolders(flags.pluginDirs, "--plugin-dir"), yield* profileFolders("pluginDirs")),
      presetRoots: {
        flags: yield* flagFolders(flags.presetRoots, "--preset-root"),
        profile: yield* profileFolders("presetRoots")
      },
      trusts: yield* Trust.forRun({
        home,
        limits: profile.values.limits,
        trustNow: flags.trustWorkspace ? [workspace] : []
      })
    }
  })
