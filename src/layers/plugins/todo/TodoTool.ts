import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { pluginMessage } from "../../../services/Message.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { SessionLog } from "../../../services/SessionParts.js"
import { formatTodos, Todo, todosOf, todoWrite } from "../../../services/Todos.js"
import * as Tool from "../../../services/Tool.js"
import { todoNames } from "../../shared/tools/otherNames.js"

const Config = Schema.Struct({
  allowParallelInProgress: Schema.optionalWith(Schema.Boolean, { default: () => false })
})

const refuse = (message: string): Tool.ToolError => new Tool.ToolError({ code: "INVALID_ARGS", message })

const todoTool = (allowParallel: boolean): Tool.Tool<SessionLog> =>
  Tool.make("todo_write", {
    otherNames: todoNames,
    description:
      "Keeps your task list, which the user sees. Use it for work of three steps or more. Each call replaces the " +
      "whole list. Mark an item in_progress when you start it, and completed as soon as it is done and checked." +
      (allowParallel ? "" : " Only one item can be in_progress."),
    parameters: Schema.Struct({ todos: Schema.Array(Todo) }),
    access: "read",
    display: () => ({ kind: "think", title: "" }),
    execute: Effect.fnUntraced(function* ({ todos }) {
      const count = (status: Todo["status"]): number => todos.filter((todo) => todo.status === status).length
      const blank = todos.findIndex(({ content }) => content.trim() === "")
      if (blank !== -1) return yield* refuse(`todos.${blank}.content is blank. Say what the step is.`)
      if (!allowParallel && count("in_progress") > 1) {
        return yield* refuse("Only one item can be in_progress. Set the others to pending, and send the list again.")
      }
      yield* (yield* SessionLog).append(todoWrite, { todos })
      return `Saved: ${count("completed")} completed, ${count("in_progress")} in progress, ${count("pending")} pending.`
    })
  })

const restate = Effect.map(SessionLog, ({ log }) => {
  const todos = todosOf(log)
  if (todos.every(({ status }) => status === "completed")) return undefined
  return { context: [pluginMessage("tool-todo", `Your task list:\n${formatTodos(todos)}`)] }
})

/** The `tool-todo` row. An unfinished list is given to the model again after a compaction. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry> = Plugin.make({
  name: "tool-todo",
  config: Config,
  standing: ({ allowParallelInProgress }) =>
    Layer.scopedDiscard(
      Effect.zipRight(
        Registry.tool(todoTool(allowParallelInProgress)),
        Registry.on("compaction/end", () => restate)
      )
    )
})
