import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { type JobInfo, Jobs } from "../../../services/Jobs.js"
import type { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import type { Session } from "../../../services/Session.js"
import { Sessions } from "../../../services/Sessions.js"
import { Settings } from "../../../services/Settings.js"
import * as Tool from "../../../services/Tool.js"
import type { ToolCall } from "../../../services/ToolCall.js"
import { generalPurpose } from "../../shared/tools/agentType.js"
import { listAgentTypes } from "./agentTypes.js"
import { keepOwed } from "./background.js"
import { Config, warningsOf } from "./config.js"
import { describeReport, openChild, type Report } from "./delegation.js"
import { closeAbandoned, runChild } from "./foreground.js"
import { startContinuable, startJob } from "./starting.js"
import { subagentNames } from "../../shared/tools/otherNames.js"

type Needs = Session | Sessions | Notices | ToolCall | Jobs

const Task = Schema.Struct({
  description: Schema.String.annotations({ description: "The task in three to five words, for the person to see." }),
  prompt: Schema.String.annotations({ description: "The task in full, and what to report back." })
})
const BackgroundTask = Schema.Struct({
  ...Task.fields,
  run_in_background: Schema.optional(
    Schema.Boolean.annotations({ description: "Return a job id at once. Read the answer with job_output." })
  )
})
const ContinuableTask = Schema.Struct({
  ...Task.fields,
  run_in_background: Schema.optional(
    Schema.Boolean.annotations({
      description: "True by default: return its id at once, and get its answer as a notice. False waits for the answer."
    })
  )
})
const TypeField = Schema.Struct({
  subagent_type: Schema.optional(
    Schema.String.annotations({ description: "One that the system prompt lists, if any." })
  )
})
type Args = typeof BackgroundTask.Type & typeof TypeField.Type

const descriptions: Readonly<Record<Config["provider"], string>> = {
  spawn:
    "Give a self-contained task to a subagent and get its final message. It has your tools and workspace but sees " +
    "none of this conversation, so the prompt must say everything. Good for searches and reading that would fill " +
    "your context. Several calls in one reply run in parallel. It cannot ask the person questions.",
  fork:
    "Give a task to a subagent that starts with a copy of this conversation, and get its final message. Good for " +
    "side work that needs what you already know. Several calls in one reply run in parallel. It cannot ask the " +
    "person questions."
}

type Result = Report | JobInfo | { readonly subagentId: string }

const render = (result: Result): string | Tool.Rendered => {
  if ("subagentId" in result) {
    const content = `Started subagent ${result.subagentId}. You will be told its answer.`
    return { content, meta: { sessionId: result.subagentId } }
  }
  if (!("output" in result)) return `Started background job ${result.id}. You will be told when it ends.`
  const { sessionId, stopReason, totals } = result
  const failed = stopReason !== "completed" && { isError: true, code: "SUBAGENT_STOPPED" }
  return { content: describeReport(result), meta: { sessionId, stopReason, ...totals }, ...failed }
}

const makeTool = (config: Config, toolName: string): Tool.Tool<Needs> => {
  const { provider, enableRunInBackground } = config
  const continuable = config.backgroundMode === "continuable" && enableRunInBackground !== false
  const task: Schema.Schema<Args> =
    enableRunInBackground === false ? Task : continuable ? ContinuableTask : BackgroundTask
  const parameters: Schema.Schema<Args> = provider === "fork" ? task : Schema.extend(task, TypeField)
  return Tool.make(toolName, {
    otherNames: subagentNames,
    description: descriptions[provider],
    parameters,
    // Each of the child's own calls goes through the pipeline, within the parent's permissions.
    access: "confined",
    concurrencySafe: true,
    subject: ({ subagent_type: type = generalPurpose }) => ({ kind: "labels", labels: [type] }),
    resumable: true,
    display: () => ({ kind: "think" }),
    execute: (args): Effect.Effect<Result, Tool.ToolError, Needs | Scope.Scope> => {
      if (args.prompt.trim() === "") {
        return new Tool.ToolError({ code: "INVALID_ARGS", message: "The prompt is empty. Describe the task." })
      }
      if (continuable && args.run_in_background !== false) {
        return Effect.map(startContinuable(config, args), (subagentId) => ({ subagentId }))
      }
      return args.run_in_background
        ? startJob(config, args)
        : Effect.flatMap(openChild(config, args, "defer"), (child) => runChild(config, child, args.prompt))
    },
    render
  })
}

const register = Effect.fnUntraced(function* (row: Config) {
  // Every host has `Settings`. Requiring it would break programs that spell out their presets' requirements.
  const settings = Option.getOrUndefined(yield* Effect.serviceOption(Settings))
  const config: Config = {
    ...row,
    approval: row.approval ?? settings?.subagentApproval,
    wake: row.wake ?? settings?.wake
  }
  const { provider, toolName = provider === "fork" ? "subagent_fork" : "subagent" } = config
  yield* Registry.tool(makeTool(config, toolName))
  if (provider === "spawn") yield* listAgentTypes(toolName)
  yield* closeAbandoned(config, toolName)
  yield* keepOwed(toolName)
})

/** The `tool-subagent` row. List it once for each tool. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Sessions | Notices | Jobs> =
  Plugin.make({
    name: "tool-subagent",
    config: Config,
    warnings: warningsOf,
    needs: [Sessions, Jobs],
    standing: (config) => Layer.scopedDiscard(register(config))
  })
