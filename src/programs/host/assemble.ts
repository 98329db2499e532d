import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as PermissionsLive from "../../layers/permissions/PermissionsLive.js"
import * as SessionsLive from "../../layers/sessions/SessionsLive.js"
import type { ConfigError } from "../../services/ConfigError.js"
import type { Notices } from "../../services/Notices.js"
import type { InvalidPermission, Permissions } from "../../services/Permissions.js"
import type { PluginCatalog } from "../../services/PluginCatalog.js"
import type { PresetError, Row } from "../../services/Presets.js"
import type { Sessions } from "../../services/Sessions.js"
import { Settings } from "../../services/Settings.js"
import type { Workspace } from "../../services/Workspace.js"
import { thenBuild } from "./buildInOrder.js"
import * as Catalog from "./catalog.js"
import * as Defaults from "./defaults.js"
import * as HostSettings from "./settings.js"

export type Error = ConfigError | PresetError | InvalidPermission

/**
 * What `Host.layer` provides, besides `Workspace`. Add nothing to it, since a program may provide all of it by hand.
 */
export type Services = Sessions | Settings | Notices | Permissions | Exclude<Defaults.Replaceable, Workspace>

/** The plugins that are mounted on the host. They may have to be read from a file. */
export type HostRows = Effect.Effect<ReadonlyArray<Row>, Error, Settings | Notices | PluginCatalog>

/**
 * Builds a host, for `Host.layer` and the CLI. It takes more options than `Host.layer`, and checks no plugin's types.
 */
export const assemble = <Out, E, R>(
  options: HostSettings.SettingsOptions & Defaults.DefaultsOptions & SessionsLive.Options,
  rows: HostRows,
  overrides?: Layer.Layer<Out, E, R>
): Layer.Layer<Services | Workspace | Out, Error | E, Exclude<R, Settings | Notices>> => {
  // Built fresh, so that two hosts in one Layer graph share no store or process table.
  const build = Effect.fnUntraced(function* (given: Context.Context<Out>) {
    const services = yield* Effect.succeed(Context.empty()).pipe(
      thenBuild(Catalog.layer),
      thenBuild(PermissionsLive.layer),
      thenBuild(Layer.scopedContext(Defaults.build(options, given)))
    )
    const sessions = SessionsLive.layer(yield* Effect.provide(rows, services), options)
    return yield* thenBuild(sessions)(Effect.succeed(services))
  })
  const host = overrides
    ? Layer.flatMap(overrides, (given) => Layer.scopedContext(build(given)))
    : // Without overrides, `Out` is `never`.
      Layer.scopedContext(build(Context.empty() as Context.Context<Out>))
  return Layer.provideMerge(host, HostSettings.layer(options, options.presets?.[0]?.id))
}
