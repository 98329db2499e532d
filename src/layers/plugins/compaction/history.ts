import { type Message, pluginMessage, textOf, toContent, type UserMessage } from "../../../services/Message.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import { abridged } from "../../shared/text/clip.js"
import type { Gauge } from "./Gauge.js"

/**
 * Where the part that stays word for word begins: as far back as `tokens` reach, and never at a result, which belongs
 * with its call. What the model has not yet answered always stays.
 */
export const recentStart = (history: ReadonlyArray<Message>, gauge: Gauge, tokens: number): number => {
  const answered = history.at(-1)?.role === "assistant"
  let start = answered
    ? history.length
    : Math.max(
        0,
        history.findLastIndex(({ role }) => role !== "tool")
      )
  let used = 0
  for (const [index, message] of [...history.entries()].reverse()) {
    used += gauge.messages([message])
    if (used > tokens) break
    if (message.role !== "tool") start = Math.min(start, index)
  }
  return start
}

const leastResultBytes = 400

/** The same messages, with their long results cut so that together they take about `tokens`. */
export const withResultsCut = (messages: ReadonlyArray<Message>, gauge: Gauge, tokens: number): Array<Message> => {
  if (gauge.messages(messages) <= tokens) return [...messages]
  const results = messages.filter(({ role }) => role === "tool")
  const others = gauge.messages(messages) - gauge.messages(results)
  const each = Math.max(leastResultBytes, Math.floor(gauge.bytesIn(tokens - others) / results.length))
  const advice = "[This result was too long for the context window. Ask for less at a time.]"
  return messages.map((message) => {
    const text = textOf(message.content)
    if (message.role !== "tool" || Buffer.byteLength(text) <= each + 2 * advice.length) return message
    const images = message.content.filter(({ type }) => type === "image")
    return { ...message, content: [...toContent(`${abridged(text, each)}\n${advice}`), ...images] }
  })
}

/** The running turn's prompts that are not in `kept`. They are needed word for word, and not only in a summary. */
export const requestsOfTurn = (log: ReadonlyArray<SessionEvent>, kept: ReadonlyArray<Message>): string => {
  const turn = log.slice(log.findLastIndex(({ type }) => type === "turn/start" || type === "turn/end"))
  const keptIds = new Set(kept.flatMap((message) => (message.role === "user" ? [message.id] : [])))
  return turn
    .filter((event) => is(event, "user/message"))
    .filter(({ data }) => data.source.kind !== "plugin" && !keptIds.has(data.id))
    .map(({ data }) => textOf(data.content))
    .join("\n\n")
}

export const summaryMessage = (summary: string, requests: string): UserMessage =>
  pluginMessage(
    "compaction",
    "The earlier conversation was replaced by this summary, to make room. Read a file again before you edit it." +
      `\n\n<summary>\n${summary}\n</summary>` +
      (requests && `\n\nGo on with the current request, which was:\n\n<request>\n${requests}\n</request>`)
  )
