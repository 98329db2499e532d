export * as DynamicRunnerLive from "./layers/dynamic/DynamicRunnerLive.js"
export { expose, method, type MethodOptions } from "./layers/dynamic/expose.js"
export { plugin as tools } from "./layers/dynamic/tools/ToolCordis.js"
export {
  type ActiveRun,
  type Change,
  type ClientHalf,
  type ClientReport,
  type Code,
  type Definition,
  type Diagnostic,
  DynamicError,
  events,
  type HostCall,
  type InspectProvider,
  type InspectQuery,
  type Package,
  type PendingRun,
  type PluginInfo,
  type RunAnswer,
  type RunMode,
  type RunRequest,
  type RunResult
} from "./services/DynamicPlugin.js"
export {
  type Actor,
  type ConsoleOptions,
  DynamicRunner,
  type DynamicRunnerService,
  type ExposedMethod,
  type ExposedService,
  type RunOptions,
  type SessionPlugins
} from "./services/DynamicRunner.js"
