import { oneLine } from "../../../layers/shared/text/clip.js"
import { textOf } from "../../../services/Message.js"
import { isCore, isDelta, type LiveEvent } from "../../../services/SessionEvent.js"
import { formatTodos, todoWrite } from "../../../services/Todos.js"
import type { Style } from "../output.js"
import { describeCall } from "./describe.js"

export interface Line {
  readonly text: string
  readonly style?: Style | undefined
}

/** What to show of the work on the way to an answer. The answer itself is not part of it. */
export const progressOf = (event: LiveEvent): Line | undefined => {
  if (isDelta(event)) {
    if (event.data.kind !== "retry") return undefined
    const { reason, delayMs } = event.data
    return { text: `Trying again in ${(delayMs / 1000).toFixed(1)} s: ${oneLine(reason, 200)}`, style: "yellow" }
  }
  if (todoWrite.is(event)) return { text: formatTodos(event.data.todos).replace(/^/gm, "    ") }
  if (!isCore(event)) return undefined
  switch (event.type) {
    case "assistant/message": {
      const { content } = event.data.message
      const text = textOf(content).trim()
      return text !== "" && content.some(({ type }) => type === "tool-call") ? { text } : undefined
    }
    case "tool/call":
      return { text: `→ ${describeCall(event.data.name, event.data.arguments)}`, style: "cyan" }
    case "tool/result": {
      const { name, isError, content } = event.data.message
      return isError ? { text: `  ✗ ${name}: ${oneLine(textOf(content), 200)}`, style: "red" } : undefined
    }
    default:
      return undefined
  }
}
