import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as AttachmentsLive from "../../layers/store/attachments/AttachmentsLive.js"
import * as LazyHookRunner from "../../layers/hooks/runner/lazyRunner.js"
import * as DynamicRunnerLive from "../../layers/dynamic/DynamicRunnerLive.js"
import * as JobsLive from "../../layers/plugins/jobs/JobsLive.js"
import * as McpLayers from "../../layers/mcp/McpLayers.js"
import * as ModelsLive from "../../layers/models/ModelsLive.js"
import * as PresetsLive from "../../layers/presets/PresetsLive.js"
import * as QuestionsLive from "../../layers/requests/QuestionsLive.js"
import * as ShellLive from "../../layers/workspace/ShellLive.js"
import * as WorkspaceLive from "../../layers/workspace/WorkspaceLive.js"
import * as SessionStoreLive from "../../layers/store/SessionStoreLive.js"
import { Approval } from "../../services/Approval.js"
import { Attachments } from "../../services/Attachments.js"
import { HookRunner } from "../../services/HookRunner.js"
import { DynamicRunner } from "../../services/DynamicRunner.js"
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
import { Workspace } from "../../services/Workspace.js"
import { thenBuild } from "./buildInOrder.js"

/** The host services that `overrides` can replace. */
export type Replaceable =
  | Models
  | SessionStore
  | Attachments
  | Shell
  | Workspace
  | Jobs
  | Presets
  | DynamicRunner
  | Approval
  | Questions
  | McpSupervisor
  | McpConnector
  | HookRunner

export type DefaultsOptions = ModelsLive.Options<unknown> & PresetsLive.Options

/** Every replaceable service: the one in `overrides`, else the live one. Those that others use come first. */
export const build = <Out>(
  options: DefaultsOptions,
  overrides: Context.Context<Out>
): Effect.Effect<Context.Context<Replaceable | Out>, PresetError, Scope.Scope | Settings | Notices | PluginCatalog> => {
  const pick = <Id, Service, E, R>(tag: Context.Tag<Id, Service>, live: Layer.Layer<Id, E, R>): Layer.Layer<Id, E, R> =>
    Option.match(Context.getOption(overrides, tag), {
      onNone: () => live,
      onSome: (given) => Layer.succeed(tag, given)
    })

  // Without `unlisted`, the override is asked by id even for a preset given as an object, so it replaces those too.
  const presets = Option.match(Context.getOption(overrides, Presets), {
    onNone: () => PresetsLive.layer(options),
    onSome: (given) => Layer.succeed(Presets, given.unlisted ? { ...given, unlisted: undefined } : given)
  })

  return Effect.succeed(overrides).pipe(
    thenBuild(pick(Attachments, AttachmentsLive.layer)),
    thenBuild(pick(SessionStore, SessionStoreLive.layer)),
    thenBuild(pick(Shell, ShellLive.layer)),
    thenBuild(pick(Workspace, WorkspaceLive.layer)),
    thenBuild(pick(DynamicRunner, DynamicRunnerLive.layer)),
    thenBuild(pick(Jobs, JobsLive.layer)),
    thenBuild(pick(Questions, QuestionsLive.layer)),
    thenBuild(pick(McpConnector, McpLayers.connectorLayer)),
    thenBuild(pick(McpSupervisor, McpLayers.supervisorLayer())),
    thenBuild(pick(Approval, Approval.layerUnavailable)),
    thenBuild(pick(Models, ModelsLive.layer(options))),
    thenBuild(pick(HookRunner, LazyHookRunner.layer)),
    thenBuild(presets)
  )
}
