// The host, its models and the live layer of each service
export * as AttachmentsLive from "./layers/store/attachments/AttachmentsLive.js"
export * as JobsLive from "./layers/plugins/jobs/JobsLive.js"
export * as Model from "./layers/models/Model.js"
export * as ModelsLive from "./layers/models/ModelsLive.js"
export * as ShellLive from "./layers/workspace/ShellLive.js"
export * as WorkspaceLive from "./layers/workspace/WorkspaceLive.js"
export * as SessionStoreLive from "./layers/store/SessionStoreLive.js"
export * as Host from "./programs/host/Host.js"
export * as PresetsLive from "./public/PresetsLive.js"
export * as QuestionsLive from "./public/QuestionsLive.js"

// What an agent is made of
export * as Message from "./public/Message.js"
export * as Plugin from "./public/Plugin.js"
export * as Preset from "./public/Preset.js"
export * as SessionEvent from "./public/SessionEvent.js"
export * as Tool from "./public/Tool.js"

// Built-in plugins
export * as Commands from "./layers/plugins/commands/Commands.js"
export * as AutoCompaction from "./layers/plugins/compaction/AutoCompaction.js"
export * as CompactCommand from "./layers/plugins/compaction/CompactCommand.js"
export * as ResultPruner from "./layers/plugins/compaction/ResultPruner.js"
export * as Instructions from "./layers/plugins/instructions/Instructions.js"
export * as JobTools from "./layers/plugins/jobs/JobTools.js"
export * as Persona from "./layers/plugins/persona/Persona.js"
export * as PlanMode from "./layers/plugins/plan/PlanMode.js"
export * as AskUser from "./layers/plugins/questions/AskUser.js"
export * as SkillFiles from "./layers/plugins/skills/SkillFiles.js"
export * as SkillTool from "./layers/plugins/skills/SkillTool.js"
export * as Subagent from "./layers/plugins/subagents/Subagent.js"
export * as SubagentControl from "./layers/plugins/subagents/SubagentControl.js"
export * as Checkpoints from "./layers/plugins/checkpoints/Checkpoints.js"
export type { IgnoreFile, TreeContent, TreeEntry, WorkspaceTree } from "./services/WorkspaceTree.js"
export * as TodoTool from "./layers/plugins/todo/TodoTool.js"
export * as WebTools from "./layers/plugins/web/WebTools.js"
export * as Bash from "./layers/plugins/bash/Bash.js"
export * as Files from "./layers/plugins/files/Files.js"
export * as Search from "./layers/plugins/search/Search.js"

// Services, with their errors and data
export { ActingUser, type ActingUserInfo } from "./services/ActingUser.js"
export {
  Approval,
  ApprovalAnswer,
  ApprovalRequest,
  type ApprovalService,
  type Deferral,
  type Preview
} from "./services/Approval.js"
export {
  AttachmentError,
  type AttachmentOwners,
  Attachments,
  type AttachmentsService,
  type ImageInput,
  type StoredImage
} from "./services/Attachments.js"
export type { AgentType } from "./services/AgentType.js"
export { type Command, type CommandInfo, type CommandReply, UnknownCommand } from "./services/Command.js"
export {
  type Compacted,
  Compaction,
  CompactionError,
  type CompactionService,
  ToolResultPruner
} from "./services/Compaction.js"
export { ConfigError } from "./services/ConfigError.js"
export type {
  CallInfo,
  ElicitationAnswer,
  ExtensionPoints,
  FinishedCall,
  Listener,
  PointInput,
  PointName,
  PointOutput,
  Review,
  Verdict
} from "./services/ExtensionPoints.js"
export { type JobEnd, type JobInfo, Jobs, type JobSpec, type JobsService, type RunningJob } from "./services/Jobs.js"
export type {
  HandlerNeeds,
  HostService,
  RuntimeService,
  SessionService,
  TurnService,
  Unmarked,
  WhenCalled
} from "./services/Lifetime.js"
export { defaultLimits, type Limits, type TurnLimits } from "./services/Limits.js"
export {
  type GenerateOptions,
  type ModelClient,
  type ModelDefinition,
  type ModelDelta,
  ModelError,
  type ModelInfo,
  type ModelPrice,
  type ModelReply,
  type ModelRequest,
  Models,
  type ModelsService,
  type ReplyProgress,
  type ToolSpec
} from "./services/Models.js"
export { type Notice, Notices, type NoticesService } from "./services/Notices.js"
export {
  type Access,
  type ApprovalPolicy,
  type Escalation,
  type GitMode,
  InvalidPermission,
  type Judgement,
  type NetworkMode,
  type PermissionChange,
  type PermissionPreset,
  type PermissionQuery,
  Permissions,
  type PermissionsService,
  type PermissionState,
  type Rules,
  type SandboxMode,
  type Subject
} from "./services/Permissions.js"
export { isPlanning } from "./services/PlanMode.js"
export {
  PresetError,
  type PresetInfo,
  Presets,
  type AddedRow,
  type NewRow,
  type PresetsService,
  type ResolvedPreset,
  type Row as PresetRow
} from "./services/Presets.js"
export {
  type Answer,
  type DeferringProvider,
  type Question,
  QuestionError,
  type QuestionProvider,
  type QuestionRequest,
  Questions,
  type QuestionsService
} from "./services/Questions.js"
export {
  type ListenerOptions,
  type NameOptions,
  type PromptSection,
  RegistrationError,
  Registry,
  type RegistryService,
  type SandboxPaths
} from "./services/Registry.js"
export { type RequestAnswer, RequestError, Requests, type RequestsService, type ToInbox } from "./services/Requests.js"
export {
  type CommandOptions,
  type CommandResult,
  NoTypedAnswer,
  type Prompt,
  type PromptOptions,
  type QueueOptions,
  type SendOptions,
  Session,
  SessionError,
  type SessionHandle,
  type StopReason,
  type TurnError,
  type TurnResult
} from "./services/Session.js"
export {
  type QueuedMessage,
  type QueueService,
  SessionHistory,
  type SessionHistoryService,
  SessionLog,
  type SessionLogService,
  SessionState,
  type SessionStateService
} from "./services/SessionParts.js"
export {
  type ById,
  type DelegateOptions,
  type ForkOptions,
  type FullSessionsService,
  type LaterSessionsMethods,
  type MoveOptions,
  type OpenError,
  type ModelOrName,
  type OpenOptions,
  type OwnerOptions,
  type PageOptions,
  type ResumeOptions,
  Sessions,
  type SessionsService,
  type StartOptions
} from "./services/Sessions.js"
export {
  type Claim,
  type PendingSession,
  type SessionQuery,
  type SessionSearch,
  type LogPage,
  type PartialReads,
  SessionStore,
  type SessionStoreService,
  type SessionSummary,
  type StoredSession,
  StoreError
} from "./services/SessionStore.js"
export type { SessionOutline } from "./services/Outline.js"
export { Settings, type SettingsService } from "./services/Settings.js"
export {
  type CommandReport,
  type Confinement,
  type SandboxReview,
  type ExitStatus,
  type Location,
  type SandboxStatus,
  Shell,
  ShellError,
  type ShellProcess,
  type ShellService,
  type SpawnRequest
} from "./services/Shell.js"
export { type Interruption, noExpiry, type Resolution, type Waiting } from "./services/Waiting.js"
export {
  type FileInfo,
  type FolderEntry,
  Workspace,
  WorkspaceError,
  type WorkspacePath,
  type WorkspaceService,
  type WriteOptions
} from "./services/Workspace.js"
export type { Skill } from "./services/Skill.js"
export { type Todo, todosOf } from "./services/Todos.js"
export {
  type SearchResult,
  WebConnector,
  type WebConnectorService,
  WebError,
  type WebRequest,
  type WebResponse,
  WebSearch,
  type WebSearchService
} from "./services/Web.js"
export { ToolCall, type ToolCallService } from "./services/ToolCall.js"

// With `declaration` on, the compiler can name an inferred type only if it is exported outside a namespace too.
export type { Error as HostError, Services as HostServices } from "./programs/host/Host.js"
export type { CoreEvent } from "./services/firstEvents.js"
export type { Message as SessionMessage } from "./services/Message.js"
export type { Configurable as ConfigurablePlugin, Plugin as PluginDefinition } from "./services/Plugin.js"
export type { Preset as PresetDefinition } from "./services/Preset.js"
export type { WatchedEvent } from "./services/Progress.js"
export type { BuiltInEvent, DeltaEvent, EventType, LiveEvent } from "./services/SessionEvent.js"
export type { Tool as ToolDefinition, Outcome as ToolOutcome } from "./services/Tool.js"
