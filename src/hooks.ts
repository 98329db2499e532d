export {
  claudeCode,
  type ClaudeCodeConfig,
  codex,
  type CodexConfig,
  type HooksPlugin,
  skills,
  usual
} from "./layers/hooks/plugins.js"
export * as HookRunnerLive from "./layers/hooks/runner/lazyRunner.js"
export {
  type HookAction,
  type HookDialect,
  type HookExit,
  HookFailure,
  HookInvoked,
  type HookRequest,
  HookResult,
  HookRunner,
  type HookRunnerService
} from "./services/HookRunner.js"
