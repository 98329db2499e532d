import type { ReactNode } from "react"
import type { Todo } from "../../../services/Todos.js"
import { Icon } from "../ui/Icon.js"
import { Fold } from "../ui/parts.js"

const words: Readonly<Record<Todo["status"], string>> = {
  pending: "To do",
  in_progress: "In progress",
  completed: "Done"
}

export const Todos = ({ todos }: { readonly todos: ReadonlyArray<Todo> }): ReactNode => {
  if (todos.length === 0) return null
  const done = todos.filter(({ status }) => status === "completed").length
  const summary = (
    <>
      <span>
        {done} of {todos.length} todos done
      </span>
      <span className="gist">{todos.find(({ status }) => status === "in_progress")?.content}</span>
      <progress value={done} max={todos.length} aria-hidden="true" />
    </>
  )
  return (
    <Fold className="todos" summary={summary}>
      <ul>
        {todos.map(({ content, status }, index) => (
          <li key={index} className={status}>
            <span className="box" role="img" aria-label={words[status]}>
              {status === "completed" && <Icon name="check" />}
            </span>
            {content}
          </li>
        ))}
      </ul>
    </Fold>
  )
}
