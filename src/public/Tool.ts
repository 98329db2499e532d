export {
  failure,
  type Invocation,
  type Options,
  type Outcome,
  type Rendered,
  type Tool,
  ToolError
} from "../services/Tool.js"
export type { CallDisplay, ToolKind } from "../services/CallDisplay.js"
export type { Alias, OtherNames } from "../services/argumentNames.js"
export { type AnySchemaOptions, make } from "../layers/shared/tools/makeTool.js"
