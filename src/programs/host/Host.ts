import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as ModelsLive from "../../layers/models/ModelsLive.js"
import * as PermissionsLive from "../../layers/permissions/PermissionsLive.js"
import * as SessionsLive from "../../layers/sessions/SessionsLive.js"
import type { Approval } from "../../services/Approval.js"
import type { Attachments } from "../../services/Attachments.js"
import type { ConfigError } from "../../services/ConfigError.js"
import { notEffect4 } from "../../services/effect/effect4.js"
import type { ServiceName, SessionService } from "../../services/Lifetime.js"
import type { Models } from "../../services/Models.js"
import type { Notices } from "../../services/Notices.js"
import type { Permissions } from "../../services/Permissions.js"
import * as Plugin from "../../services/Plugin.js"
import type * as Preset from "../../services/Preset.js"
import { type Presets, type Row, rowsOf } from "../../services/Presets.js"
import type { SessionHeader } from "../../services/SessionEvent.js"
import type { Sessions } from "../../services/Sessions.js"
import type { SessionStore } from "../../services/SessionStore.js"
import type { Settings } from "../../services/Settings.js"
import type { Workspace } from "../../services/Workspace.js"
import { assemble, type Error, type Services } from "./assemble.js"
import * as HostSettings from "./settings.js"

export { bindAsyncContext } from "../../layers/shared/effect/asyncContext.js"
export { sampleGauges } from "./gauges.js"
export type { Error, Services }
export type { SettingsOptions } from "./settings.js"

export interface CoreOptions<Part extends Preset.Part = never, Rebuilt extends Plugin.AnyLayer = never> {
  /** Mounted once, for every session. What they provide, every preset can use. */
  readonly plugins?: (ReadonlyArray<Part> & NoInfer<Preset.Isolated<Part>>) | undefined
  /**
   * `Sessions` refuses a call that names no owner. A turn fails if a tool lacks a service, and sees no
   * `AsyncLocalStorage` context but one that its prompter bound.
   */
  readonly requireOwner?: boolean | undefined
  /**
   * Makes a session's `Session.Tag` services from its header, whenever and wherever it is loaded. They are closed with
   * the session, and take the place of the opener's. They must cover what the presets and `plugins` need.
   */
  readonly sessionServices?: ((header: SessionHeader) => Rebuilt) | undefined
}

export interface Options<
  P extends Preset.Any = never,
  Part extends Preset.Part = never,
  Override extends Plugin.AnyLayer = never,
  Rebuilt extends Plugin.AnyLayer = never,
  ModelNeeds = never
>
  extends CoreOptions<Part, Rebuilt>, HostSettings.SettingsOptions, ModelsLive.Options<ModelNeeds> {
  /** The first is the default, unless `preset` names another. They come before any folder's. */
  readonly presets?: ReadonlyArray<P> | undefined
  /** Folders of YAML presets. The first that has an id wins, and the shipped presets come last. */
  readonly presetRoots?: ReadonlyArray<string> | undefined
  /**
   * Layers that take the place of host services, such as the fakes of `bridle/testing`. They may use `Settings` and
   * `Notices`. Of two that provide one service, the later wins.
   */
  readonly overrides?: Override | ReadonlyArray<Override> | undefined
}

type Provided<L> = L extends Layer.Layer<infer Out, unknown, unknown> ? Out : never
type Failed<L> = L extends Layer.Layer<never, infer E, unknown> ? E : never
type Needed<L> = L extends Layer.Layer<never, unknown, infer R> ? R : never

type Uncovered<Rebuilt, Needs> = [Rebuilt] extends [never]
  ? never
  : | `sessionServices lacks ${ServiceName<Exclude<Needs, Provided<Rebuilt>>>}`
    | `sessionServices provides ${ServiceName<Exclude<Provided<Rebuilt>, SessionService>>}, which is no Session.Tag`

/** Makes a compile error name what `sessionServices` fails to provide, in the way that `Preset.Isolated` does. */
type Fitting<P, Part, Rebuilt> = Preset.Demand<
  Uncovered<Rebuilt, Exclude<Preset.OpenerNeedsOf<P>, Preset.ProvidedBy<Part>> | Preset.SessionNeedsOf<Part>>
>

const hostRows = (plugins: ReadonlyArray<Preset.Part> = []): ReadonlyArray<Row> => rowsOf(Plugin.fromParts(plugins))

/** A host with the defaults filled in. It requires only what your own presets, plugins and overrides need. */
export function layer<
  P extends Preset.Any = never,
  Part extends Preset.Part = never,
  Override extends Plugin.AnyLayer = never,
  Rebuilt extends Plugin.AnyLayer = never
>(
  options?: Options<P, Part, Override, Rebuilt, unknown> & NoInfer<Fitting<P, Part, Rebuilt>>
): Layer.Layer<
  Services | Workspace | Provided<Override>,
  Error | Failed<Override>,
  | Exclude<
      Preset.NeedsOf<P> | Preset.HostNeedsOf<Part>,
      Services | Workspace | Provided<Override> | Preset.ProvidedBy<Part>
    >
  | Exclude<Preset.CapturedFromHost<P, Part>, Provided<Override>>
  | Exclude<Needed<Override>, Settings | Notices>
  | Exclude<Needed<Rebuilt>, Services | Workspace | Provided<Override>>
>
export function layer<Part extends Preset.Part>(
  options: Options<Preset.Any, Part, Plugin.AnyLayer, Plugin.AnyLayer, unknown> = {}
): Plugin.AnyLayer {
  const given = [options.overrides ?? []].flat().map((each) => notEffect4(each, "An override"))
  const overrides = given.length === 0 ? undefined : given.reduce((all, next) => Layer.merge(all, next))
  return assemble(options, Effect.succeed(hostRows(options.plugins)), overrides)
}

/** What `Host.core` and most live layers require. Sessions that name no preset get `preset`, else `standard`. */
export const settings = (options: HostSettings.SettingsOptions = {}): Layer.Layer<Settings | Notices, ConfigError> =>
  HostSettings.layer(options)

/** A host with no defaults: it requires every service that it uses. Plugins see all that it is given. */
export const core = <Part extends Preset.Part = never, Rebuilt extends Plugin.AnyLayer = never>(
  options?: CoreOptions<Part, Rebuilt> & NoInfer<Fitting<never, Part, Rebuilt>>
): Layer.Layer<
  Sessions | Permissions,
  Error,
  | Settings
  | Notices
  | Models
  | SessionStore
  | Attachments
  | Presets
  | Approval
  | Exclude<Preset.HostNeedsOf<Part> | Needed<Rebuilt>, Sessions | Permissions>
> => Layer.provideMerge(SessionsLive.layer(hostRows(options?.plugins), options), PermissionsLive.layer)
