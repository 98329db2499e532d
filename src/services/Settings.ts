import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Limits } from "./Limits.js"
import type { ApprovalPolicy, PermissionChange, PermissionPreset } from "./Permissions.js"

export interface SettingsService {
  /** Where Bridle keeps state (`BRIDLE_HOME`). Without it, nothing outlives the process. */
  readonly home: string | undefined
  /** With no `home`, logs stay in memory. Past this many closed sessions, the one that was closed first is forgotten. */
  readonly maxClosedSessions?: number | undefined
  /** Where to look for the user's own instructions, skills and hooks. Without it, none are loaded. */
  readonly userHome: string | undefined
  /** For a session that names none. */
  readonly workspace: string
  readonly preset: string
  /** For an agent file's `model`: from a name such as `sonnet` to a model of this host, or to `inherit`. */
  readonly modelAliases?: Readonly<Record<string, string>> | undefined
  /** What a new session starts with. Its `rules` hold for every session, resumed ones too. */
  readonly permissions: PermissionChange
  readonly permissionPresets: Readonly<Record<string, PermissionPreset>>
  readonly limits: Limits
  /** Secret-looking variables that child processes get all the same. */
  readonly passEnv: { readonly hooks: ReadonlyArray<string>; readonly shell: ReadonlyArray<string> }
  /** Variables that this host reads a secret from, whatever they are called. Child processes do not get them. */
  readonly secretEnv: ReadonlyArray<string>
  /** Adds to `secretEnv`, for as long as the host runs. For a plugin that reads a secret from a variable. */
  readonly withholdEnv: (names: ReadonlyArray<string>) => Effect.Effect<void>
  /** More paths that `workspace-write` may write, and more that the sandbox hides. Relative to the workspace. `hide` takes globs too. */
  readonly writable: ReadonlyArray<string>
  readonly hide: ReadonlyArray<string>
  /** The most that one workspace's package caches may hold. Default: 5 GiB. */
  readonly maxCacheBytes?: number | undefined
  /** Configuration that this host loaded, which no confined call may change. */
  readonly protect: ReadonlyArray<string>
  /** For a row with no `wake`: whether a background job or subagent that ends starts a turn in its idle session. */
  readonly wake?: boolean | undefined
  /** For a `tool-subagent` row with no `approval`: whether its subagents may ask the person. Default: `never`. */
  readonly subagentApproval?: ApprovalPolicy | undefined
  /** Claude Code or Codex plugin folders. */
  readonly pluginDirs: ReadonlyArray<string>
  /**
   * Whether the hooks, MCP servers and presets in a workspace may run, as its files are now. Give `file` for one that
   * is not in a usual place. `prompts` asks about what Markdown files do: a command's inline shell, an agent's hooks,
   * an import from outside the repository. Trust that was stored before those could run does not cover them.
   */
  readonly trusts: (workspace: string, file?: string, reach?: "prompts") => Effect.Effect<boolean>
}

/** What the profile, or the options of `Host.layer`, chose for the whole host. Paths are absolute unless noted. */
export class Settings extends Context.Tag("bridle/host/Settings")<Settings, SettingsService>() {}
