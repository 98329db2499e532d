import { oneLine } from "../../../layers/shared/text/clip.js"
import type { ViewChange } from "../../../layers/shared/view/items.js"
import { textOf } from "../../../services/Message.js"
import { formatTodos } from "../../../services/Todos.js"
import type { Style } from "../output.js"
import { describeCall } from "./describe.js"

export interface StyledLine {
  readonly text: string
  readonly style?: Style | undefined
}

/** What to show of the work on the way to an answer. The answer itself is not part of it. */
export const progressOf = ({ item, previous }: ViewChange): StyledLine | undefined => {
  switch (item.kind) {
    case "reply": {
      if (item.state === "streaming" && item.retry) {
        const { reason, delayMs } = item.retry
        return { text: `Trying again in ${(delayMs / 1000).toFixed(1)} s: ${oneLine(reason, 200)}`, style: "yellow" }
      }
      return item.callsTools && item.text.trim() !== "" ? { text: item.text.trim() } : undefined
    }
    case "todos":
      return { text: formatTodos(item.todos).replace(/^/gm, "    ") }
    case "call":
      if (previous === undefined) return { text: `→ ${describeCall(item)}`, style: "cyan" }
      if (!item.result?.isError) return undefined
      return { text: `  ✗ ${item.name}: ${oneLine(textOf(item.result.content), 200)}`, style: "red" }
    default:
      return undefined
  }
}
