import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as PermissionsLive from "../../layers/permissions/PermissionsLive.js"
import * as SessionsLive from "../../layers/sessions/SessionsLive.js"
import type { Approval } from "../../services/Approval.js"
import type { Attachments } from "../../services/Attachments.js"
import type { ConfigError } from "../../services/ConfigError.js"
import type { Models } from "../../services/Models.js"
import type { Notices } from "../../services/Notices.js"
import type { InvalidPermission, Permissions } from "../../services/Permissions.js"
import * as Plugin from "../../services/Plugin.js"
import type { PluginCatalog } from "../../services/PluginCatalog.js"
import type * as Preset from "../../services/Preset.js"
import { type PresetError, type Presets, type Row, rowsOf } from "../../services/Presets.js"
import type { Sessions } from "../../services/Sessions.js"
import type { SessionStore } from "../../services/SessionStore.js"
import type { Settings } from "../../services/Settings.js"
import { thenBuild } from "./buildInOrder.js"
import * as Catalog from "./catalog.js"
import * as Defaults from "./defaults.js"
import * as HostSettings from "./settings.js"

export type Error = ConfigError | PresetError | InvalidPermission

type Foundation = Settings | Notices | PluginCatalog | Permissions

/** All that `Host.layer` provides. */
export type Services = Sessions | Foundation | Defaults.Replaceable

export interface CoreOptions<Part extends Preset.Part> extends HostSettings.SettingsOptions {
  /** Mounted once, for every session. What they provide, every preset can use. */
  readonly plugins?: (ReadonlyArray<Part> & NoInfer<Preset.Isolated<Part>>) | undefined
  /** The same, for plugins that were read from a file. */
  readonly pluginRows?: Effect.Effect<ReadonlyArray<Row>, Error, Foundation> | undefined
}

export interface Options<P extends Preset.Any, Part extends Preset.Part, Out, E, R>
  extends CoreOptions<Part>, Defaults.DefaultsOptions {
  /** The first is the default, unless `preset` names another. */
  readonly presets?: ReadonlyArray<P> | undefined
  /** Takes the place of any host service, such as a fake from `bridle/testing`. It may use `Settings` and `Notices`. */
  readonly overrides?: Layer.Layer<Out, E, R> | undefined
}

type NeedsOfPresets<P> = P extends Preset.Preset<infer HostNeeds, unknown> ? HostNeeds : never

const foundation = (options: HostSettings.SettingsOptions, preset?: string): Layer.Layer<Foundation, ConfigError> =>
  Layer.build(HostSettings.layer(options, preset)).pipe(
    thenBuild(Catalog.layer),
    thenBuild(PermissionsLive.layer),
    Layer.scopedContext
  )

const sessions = <Part extends Preset.Part>({
  plugins,
  pluginRows = Effect.succeed([])
}: CoreOptions<Part>): Layer.Layer<Sessions, Error, SessionsLive.Requirements | Foundation> =>
  Layer.unwrapEffect(
    Effect.map(pluginRows, (rows) => SessionsLive.layer([...rowsOf(Plugin.fromParts(plugins ?? [])), ...rows]))
  )

/** A host with no defaults: it requires every service that it uses. */
export const core = <Part extends Preset.Part = never>(
  options: CoreOptions<Part> = {}
): Layer.Layer<
  Sessions | Foundation,
  Error,
  Models | SessionStore | Attachments | Presets | Approval | Exclude<Preset.HostNeedsOf<Part>, Sessions | Foundation>
> => Layer.provideMerge(sessions(options), foundation(options))

/** A host with the defaults filled in. It requires only what your own presets, plugins and overrides need. */
export function layer<
  P extends Preset.Any = never,
  Part extends Preset.Part = never,
  Out = never,
  E = never,
  R = never
>(
  options?: Options<P, Part, Out, E, R>
): Layer.Layer<
  Services | Out,
  Error | E,
  | Exclude<NeedsOfPresets<P> | Preset.HostNeedsOf<Part>, Services | Out | Preset.ProvidedBy<Part>>
  | Exclude<R, Settings | Notices>
>
export function layer<Part extends Preset.Part>(
  options: Options<Preset.Any, Part, never, unknown, unknown> = {}
): Layer.Layer<never, unknown, unknown> {
  // Built fresh, so that two hosts in one Layer graph share no store or process table.
  const host = Layer.flatMap(options.overrides ?? Layer.empty, (overrides) =>
    Defaults.build(options, overrides).pipe(thenBuild(sessions(options)), Layer.scopedContext)
  )
  return Layer.provideMerge(host, foundation(options, options.presets?.[0]?.id))
}
