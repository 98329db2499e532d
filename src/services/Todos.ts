import * as Schema from "effect/Schema"
import * as SessionEvent from "./SessionEvent.js"

export const Todo = Schema.Struct({
  content: Schema.String,
  status: Schema.Literal("pending", "in_progress", "completed")
})
export type Todo = typeof Todo.Type

/** Holds the whole list, so the last one is the current state. */
export const todoWrite: SessionEvent.EventType<{ readonly todos: ReadonlyArray<Todo> }> = SessionEvent.define(
  "todo/write",
  Schema.Struct({ todos: Schema.Array(Todo) }),
  { ignorable: true }
)

export const todosOf = (log: ReadonlyArray<SessionEvent.SessionEvent>): ReadonlyArray<Todo> =>
  log.findLast(todoWrite.is)?.data.todos ?? []

const boxes: Record<Todo["status"], string> = { pending: "[ ]", in_progress: "[>]", completed: "[x]" }

/** A line for each item, with a box that shows its status. */
export const formatTodos = (todos: ReadonlyArray<Todo>): string =>
  todos.map(({ content, status }) => `${boxes[status]} ${content.replace(/\s+/g, " ")}`).join("\n")
