export * as AutoCompaction from "./layers/compaction/AutoCompaction.js"
export * as CompactCommand from "./layers/compaction/CompactCommand.js"
export * as ResultPruner from "./layers/compaction/ResultPruner.js"
export * as Instructions from "./layers/instructions/Instructions.js"
export * as PlanMode from "./layers/plan/PlanMode.js"
export * as SkillFiles from "./layers/skills/SkillFiles.js"
export * as SkillTool from "./layers/skills/SkillTool.js"
export * as TodoTool from "./layers/todo/TodoTool.js"
export * as Model from "./layers/models/Model.js"
export * as Commands from "./layers/commands/Commands.js"
export * as Persona from "./layers/persona/Persona.js"
export * as AskUser from "./layers/questions/AskUser.js"
export * as Subagent from "./layers/subagents/Subagent.js"
export * as JobTools from "./layers/jobs/JobTools.js"
export * as Bash from "./layers/tools/Bash.js"
export * as Files from "./layers/tools/Files.js"
export * as Search from "./layers/tools/Search.js"
export * as Host from "./programs/host/Host.js"
export { Approval, ApprovalAnswer, ApprovalRequest, type ApprovalService, type Preview } from "./services/Approval.js"
export { AttachmentError, Attachments, type AttachmentsService, type ImageInput } from "./services/Attachments.js"
export * as BuiltInTools from "./services/BuiltInTools.js"
export { type Command, type CommandInfo, type CommandReply, UnknownCommand } from "./services/Command.js"
export { ConfigError } from "./services/ConfigError.js"
export type { CallInfo, ExtensionPoints, FinishedCall, Listener, Review, Verdict } from "./services/ExtensionPoints.js"
export { type JobEnd, type JobInfo, Jobs, type JobSpec, type JobsService } from "./services/Jobs.js"
export type { WhenCalled } from "./services/Lifetime.js"
export { defaultLimits, type Limits, type TurnLimits } from "./services/Limits.js"
export * as Message from "./services/Message.js"
export {
  type ModelClient,
  type ModelDefinition,
  type ModelDelta,
  ModelError,
  type ModelInfo,
  type ModelReply,
  type ModelRequest,
  Models,
  type ModelsService,
  type ToolSpec
} from "./services/Models.js"
export { type Notice, Notices } from "./services/Notices.js"
export {
  type Access,
  type ApprovalPolicy,
  InvalidPermission,
  type NetworkMode,
  type PermissionChange,
  type PermissionState,
  type Rules,
  type SandboxMode,
  type Subject
} from "./services/Permissions.js"
export * as Plugin from "./services/Plugin.js"
export * as Preset from "./services/Preset.js"
export { PresetError, type PresetInfo, Presets, type PresetsService } from "./services/Presets.js"
export { type Answer, type Question, QuestionError, type QuestionProvider, Questions } from "./services/Questions.js"
export { type PromptSection, RegistrationError, Registry, type RegistryService } from "./services/Registry.js"
export {
  type CommandResult,
  NoTypedAnswer,
  type Prompt,
  Session,
  SessionError,
  type SessionHandle,
  type StopReason,
  type TurnError,
  type TurnResult
} from "./services/Session.js"
export * as SessionEvent from "./services/SessionEvent.js"
export {
  type ForkOptions,
  type OpenError,
  type OpenOptions,
  type ResumeOptions,
  Sessions
} from "./services/Sessions.js"
export {
  SessionStore,
  type SessionStoreService,
  type SessionSummary,
  type StoredSession,
  StoreError
} from "./services/SessionStore.js"
export { Settings } from "./services/Settings.js"
export {
  type Confinement,
  type Location,
  type SandboxStatus,
  Shell,
  ShellError,
  type ShellProcess,
  type ShellService,
  type SpawnRequest
} from "./services/Shell.js"
export * as Tool from "./services/Tool.js"
export { ToolCall } from "./services/ToolCall.js"
export { type Compacted, Compaction, CompactionError, ToolResultPruner } from "./services/Compaction.js"
export { isPlanning } from "./services/PlanMode.js"
export type { Skill } from "./services/Skill.js"
export { type Todo, todosOf } from "./services/Todos.js"
