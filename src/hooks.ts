export * as Hooks from "./layers/hooks/Hooks.js"
export {
  type HookAction,
  HookDialect,
  type HookExit,
  HookFailure,
  HookInvoked,
  type HookRequest,
  HookResult,
  HookRunner,
  type HookRunnerService
} from "./services/HookRunner.js"
