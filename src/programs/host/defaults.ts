import * as path from "node:path"
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as FileAttachments from "../../layers/attachments/FileAttachments.js"
import * as MemoryAttachments from "../../layers/attachments/MemoryAttachments.js"
import * as LazyHookRunner from "../../layers/hooks/runner/lazyRunner.js"
import * as JobsLive from "../../layers/jobs/JobsLive.js"
import * as McpLayers from "../../layers/mcp/McpLayers.js"
import * as ModelsLive from "../../layers/models/ModelsLive.js"
import * as PresetsLive from "../../layers/presets/PresetsLive.js"
import * as QuestionsLive from "../../layers/questions/QuestionsLive.js"
import * as ShellLive from "../../layers/shell/ShellLive.js"
import * as JsonlStore from "../../layers/store/JsonlStore.js"
import * as MemoryStore from "../../layers/store/MemoryStore.js"
import { Approval } from "../../services/Approval.js"
import { Attachments } from "../../services/Attachments.js"
import { HookRunner } from "../../services/HookRunner.js"
import { Jobs } from "../../services/Jobs.js"
import { McpConnector } from "../../services/McpConnector.js"
import { McpSupervisor } from "../../services/McpSupervisor.js"
import { Models } from "../../services/Models.js"
import type { Notices } from "../../services/Notices.js"
import type { PluginCatalog } from "../../services/PluginCatalog.js"
import { type PresetError, Presets } from "../../services/Presets.js"
import { Questions } from "../../services/Questions.js"
import { SessionStore } from "../../services/SessionStore.js"
import type { Settings } from "../../services/Settings.js"
import { Shell } from "../../services/Shell.js"

/** The host services that `overrides` can replace. */
export type Replaceable =
  | Models
  | SessionStore
  | Attachments
  | Shell
  | Jobs
  | Presets
  | Approval
  | Questions
  | McpSupervisor
  | McpConnector
  | HookRunner

export type DefaultsOptions = ModelsLive.Options & PresetsLive.Options

/** Every replaceable service: the one in `overrides`, else the live one. Those that others use come last. */
export const layer = (
  options: DefaultsOptions & { readonly home?: string | undefined },
  overrides: Context.Context<never>
): Layer.Layer<Replaceable, PresetError, Settings | Notices | PluginCatalog> => {
  const pick = <Id, Service, E, R>(tag: Context.Tag<Id, Service>, live: Layer.Layer<Id, E, R>): Layer.Layer<Id, E, R> =>
    Option.match(Context.getOption(overrides, tag), {
      onNone: () => live,
      onSome: (given) => Layer.succeed(tag, given)
    })

  const home = options.home === undefined ? undefined : path.resolve(options.home)

  return Layer.empty.pipe(
    Layer.provideMerge(pick(HookRunner, LazyHookRunner.layer)),
    Layer.provideMerge(pick(Presets, PresetsLive.layer(options))),
    Layer.provideMerge(pick(McpSupervisor, McpLayers.supervisorLayer())),
    Layer.provideMerge(pick(McpConnector, McpLayers.connectorLayer)),
    Layer.provideMerge(pick(Models, ModelsLive.layer(options))),
    Layer.provideMerge(pick(Approval, Approval.layerUnavailable)),
    Layer.provideMerge(pick(Questions, QuestionsLive.layer)),
    Layer.provideMerge(pick(Jobs, JobsLive.layer)),
    Layer.provideMerge(pick(Shell, ShellLive.layer)),
    Layer.provideMerge(pick(SessionStore, home === undefined ? MemoryStore.layer : JsonlStore.layer(home))),
    Layer.provideMerge(pick(Attachments, home === undefined ? MemoryAttachments.layer : FileAttachments.layer(home)))
  )
}
