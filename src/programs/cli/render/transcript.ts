import { oneLine } from "../../../layers/shared/text/clip.js"
import type { ViewChange, Item, MessageItem, RequestItem } from "../../../layers/shared/view/items.js"
import { SessionView } from "../../../layers/shared/view/SessionView.js"
import { textOf } from "../../../services/Message.js"
import type { StoredSession } from "../../../services/SessionStore.js"
import { describeOutcome } from "./describeOutcome.js"
import { type StyledLine, progressOf } from "./progress.js"

const messageLine = ({ message: { source, content }, state }: MessageItem): StyledLine =>
  source.kind === "plugin"
    ? {
        text: `(${source.plugin}${state === "delivered" ? "" : `, ${state}`}) ${oneLine(textOf(content), 200)}`,
        style: "dim"
      }
    : { text: `\n> ${state === "delivered" ? "" : `[${state}] `}${textOf(content)}\n`, style: "bold" }

const requestLine = (request: RequestItem): StyledLine => ({ text: `  ? ${describeOutcome(request)}`, style: "yellow" })

const linesOf = (item: Item): Array<StyledLine | undefined> => {
  switch (item.kind) {
    case "message":
      return [messageLine(item)]
    case "reply":
      return item.text.trim() === "" ? [] : [{ text: item.text }]
    case "call": {
      const changes: Array<ViewChange> = [{ item }, { item, previous: item }]
      const [call, failure] = changes.map(progressOf)
      return [call, item.request && requestLine(item.request), failure]
    }
    case "request":
      return item.callId === undefined ? [requestLine(item)] : []
    case "command":
      return [{ text: `\n> ${item.line}`, style: "bold" }]
    case "notice":
      return [{ text: item.text, style: "yellow" }]
    case "turn-end": {
      const { reason } = item
      if (reason.kind === "completed") return []
      return [{ text: `[${reason.kind}] ${("message" in reason && reason.message) || ""}`.trim(), style: "yellow" }]
    }
    default:
      return [progressOf({ item })]
  }
}

/** A stored session as `bridle sessions show` prints it, with what still waits at the end. */
export const transcriptOf = ({ header, events }: StoredSession): Array<StyledLine> => {
  const { items, queue } = new SessionView(header, events)
  return [...items, ...queue].flatMap(linesOf).filter((line) => line !== undefined)
}
