import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Hooks from "../../layers/hooks/plugins.js"
import * as McpConfig from "../../layers/mcp/McpConfig.js"
import * as Commands from "../../layers/plugins/commands/Commands.js"
import * as PluginDirs from "../../layers/plugins/skills/PluginDirs.js"
import type { ConfigError } from "../../services/ConfigError.js"
import type { ModelDefinition } from "../../services/Models.js"
import type { Notice, Notices } from "../../services/Notices.js"
import type { Rules } from "../../services/Permissions.js"
import type * as Plugin from "../../services/Plugin.js"
import { rowsOf } from "../../services/Presets.js"
import type { Settings } from "../../services/Settings.js"
import type { Workspace } from "../../services/Workspace.js"
import { assemble, type HostRows } from "../host/assemble.js"
import * as Host from "../host/Host.js"
import type { SettingsOptions } from "../host/settings.js"
import { modelOptions } from "./models.js"
import { headerVariables } from "./modelSettings.js"
import { printNotice } from "./output.js"
import { webhookSecrets } from "./serve/profileSecrets.js"
import type { Setup } from "./setup.js"
import { unusedNotice } from "./setups/unusedNotice.js"

/** The plugins that every session of the CLI has. Each loads its feature only once there is something to run. */
const extensionsOf = ({ hooks, mcpConfig, pluginDirs }: Setup): ReadonlyArray<Plugin.Any> => [
  Commands.plugin,
  Hooks.skills,
  ...(hooks.length > 0 || pluginDirs.length > 0 ? [Hooks.usual(hooks)] : []),
  ...(pluginDirs.length > 0 ? [PluginDirs.plugin] : []),
  McpConfig.configFiles({ files: mcpConfig, workspace: true, pluginDirs: true, toolSearch: "auto" })
]

export interface Extras<Out, E> {
  readonly overrides?: Layer.Layer<Out, E, Settings | Notices>
  /** Mounted on the host, for every session. */
  readonly plugins?: ReadonlyArray<Plugin.Any>
  /** By default, notices are printed on standard error. */
  readonly onNotice?: (notice: Notice) => Effect.Effect<void>
  /** Takes the place of the models that the flags and the profile name. */
  readonly model?: ModelDefinition
  readonly secretEnv?: ReadonlyArray<string>
  /** More configuration that no confined call may change. */
  readonly protect?: ReadonlyArray<string>
  readonly hide?: ReadonlyArray<string>
  /** `ask` where a person is there to answer. */
  readonly subagentApproval?: SettingsOptions["subagentApproval"]
}

const rulesOf = ({ flags, profile }: Setup): Rules => {
  const both = (kind: keyof Rules): Array<string> => [...(flags[kind] ?? []), ...(profile.values.rules?.[kind] ?? [])]
  return { allow: both("allow"), ask: both("ask"), deny: both("deny") }
}

export const settingsOf = (setup: Setup): SettingsOptions => {
  const { flags, profile, home, userHome, workspace, pluginDirs, trusts } = setup
  const { values } = profile
  // `--permission` sets both the sandbox mode and the approval policy, so it overrides both in the profile.
  const knobs = flags.permission === undefined ? values : {}
  const webhooks = webhookSecrets(profile)
  return {
    home,
    userHome,
    workspace,
    pluginDirs,
    trusts,
    preset: flags.preset ?? values.preset,
    modelAliases: values.modelAliases,
    permission: flags.permission ?? values.permission,
    sandbox: flags.sandbox ?? knobs.sandbox,
    approval: flags.approval ?? knobs.approval,
    network: flags.network ?? values.network,
    allowDomains: setup.allowDomains,
    git: flags.git ?? values.git ?? "ask",
    addDirs: setup.addDirs,
    maxCacheBytes: values.maxCacheBytes,
    permissionPresets: values.permissionPresets,
    rules: rulesOf(setup),
    limits: {
      ...values.limits,
      ...(flags.maxSteps !== undefined && { maxSteps: flags.maxSteps }),
      ...(flags.maxCost !== undefined && { maxCost: flags.maxCost })
    },
    passEnv: values.passEnv,
    writable: values.writable,
    secretEnv: [...webhooks.secretEnv, ...headerVariables(values.models)],
    hide: [...(values.hide ?? []), ...webhooks.hide],
    protect: profile.document === undefined ? [] : [profile.file, ...webhooks.protect],
    onNotice: printNotice
  }
}

/** In the order in which they are searched. The shipped presets come after these. */
export const presetRootsOf = (
  { presetRoots, workspace, home, trusts }: Setup,
  onNotice: (notice: Notice) => Effect.Effect<void> = printNotice
): Effect.Effect<Array<string>> =>
  Effect.gen(function* () {
    const own = path.join(home, "presets")
    const local = path.join(workspace, ".bridle", "presets")
    const offered = local !== own && fs.existsSync(local)
    const trusted = offered && (yield* trusts(workspace))
    if (offered && !trusted) {
      const text = `Skipped ${local}: this workspace is not trusted. See "bridle trust".`
      yield* onNotice({ level: "warning", text })
    }
    return [...presetRoots.flags, ...presetRoots.profile, ...(trusted ? [local] : []), own]
  })

/** The workspace's presets folder, which needs trust. `undefined` if the person named that folder themselves. */
const workspaceRootOf = ({ presetRoots, workspace, home }: Setup): string | undefined => {
  const local = path.join(workspace, ".bridle", "presets")
  return [...presetRoots.flags, ...presetRoots.profile, path.join(home, "presets")].includes(local) ? undefined : local
}

const profileRows = ({ profile: { document, values } }: Setup): HostRows =>
  document === undefined || values.plugins === undefined
    ? Effect.succeed([])
    : Effect.flatMap(
        Effect.promise(() => import("../../layers/presets/hostRows.js")),
        ({ hostRows }) => hostRows(document, ["plugins"])
      )

/** The host that the flags and the profile describe. */
export const hostLayer = <Out = never, E = never>(
  setup: Setup,
  {
    overrides,
    plugins = [],
    onNotice = printNotice,
    model,
    secretEnv = [],
    protect = [],
    hide = [],
    subagentApproval
  }: Extras<Out, E> = {}
): Layer.Layer<Host.Services | Workspace | Out, Host.Error | ConfigError | E> =>
  Layer.unwrapEffect(
    Effect.gen(function* () {
      const builtIn = rowsOf([...extensionsOf(setup), unusedNotice(setup), ...plugins])
      const settings = settingsOf(setup)
      const options = {
        ...settings,
        ...(model ? { model } : yield* modelOptions(setup)),
        presetRoots: yield* presetRootsOf(setup, onNotice),
        workspacePresetRoot: workspaceRootOf(setup),
        onNotice,
        wake: true,
        subagentApproval,
        secretEnv: [...(settings.secretEnv ?? []), ...secretEnv],
        hide: [...(settings.hide ?? []), ...hide],
        protect: [...(settings.protect ?? []), ...protect]
      }
      const rows = Effect.map(profileRows(setup), (rows) => [...builtIn, ...rows])
      return assemble(options, rows, overrides)
    })
  )

/** For commands that only look at what is stored: no plugin is loaded, and no model is needed. */
export const storageLayer = ({ home, profile }: Setup): Layer.Layer<Host.Services, Host.Error> =>
  Host.layer({ home, limits: profile.values.limits, onNotice: printNotice })
