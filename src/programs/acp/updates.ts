// What the editor is told of each change in a `SessionView`.
import * as path from "node:path"
import { stripVTControlCharacters } from "node:util"
import type * as Acp from "@agentclientprotocol/sdk"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { CallItem, CallState, ViewChange, ReplyItem } from "../../layers/shared/view/items.js"
import type { Attachments } from "../../services/Attachments.js"
import type { Notice } from "../../services/Notices.js"
import { describeCall } from "../cli/render/describe.js"
import { fence, fenced, showDiff, text, toBlock } from "./content.js"

export interface UpdateContext {
  readonly workspace: string
  /** The editor shows what the person has just typed by itself, so that is sent only in a replay. */
  readonly isReplay: boolean
}

type Updates = Effect.Effect<ReadonlyArray<Acp.SessionUpdate>, never, Attachments>

/** Each update replaces the call's content, so only the end of a running command's output is sent. */
const liveOutputLength = 4_096

/** A message from Bridle itself, set apart from the model's text. */
const aside = (words: string): Acp.SessionUpdate => ({
  sessionUpdate: "agent_message_chunk",
  messageId: crypto.randomUUID(),
  content: text(`\n\n${words}\n\n`)
})

export const noticeUpdates = ({ level, text: title }: Notice, takesNotices: boolean): Array<Acp.SessionUpdate> => {
  if (title === "") return []
  if (takesNotices) return [{ sessionUpdate: "notice", severity: level, title }]
  return level === "warning" ? [aside(`Warning: ${title}`)] : []
}

const replyUpdates = (item: ReplyItem, previous: ReplyItem | undefined): Array<Acp.SessionUpdate> => {
  // Text that was sent cannot be taken back, so a retry is announced instead.
  if (item.retry && item.retry !== previous?.retry) return [aside(`Trying again: ${item.retry.reason}`)]
  const kinds = [
    ["reasoning", "agent_thought_chunk"],
    ["text", "agent_message_chunk"]
  ] as const
  return kinds.flatMap(([field, sessionUpdate]) => {
    const sent = previous?.[field] ?? ""
    const more = item[field].startsWith(sent) ? item[field].slice(sent.length) : `\n\n${item[field]}`
    return more.length === 0 ? [] : [{ sessionUpdate, messageId: `${item.key}.${field}`, content: text(more) }]
  })
}

const statusOf = (state: CallState): Acp.ToolCallStatus => {
  if (state === "pending" || state === "waiting") return "pending"
  return state === "running" ? "in_progress" : state === "completed" ? state : "failed"
}

export const callFields = (call: CallItem, workspace: string): Acp.ToolCall => ({
  toolCallId: call.callId,
  title: describeCall(call, 400),
  name: call.name,
  kind: call.toolKind,
  status: statusOf(call.state),
  locations: call.paths.map((each) => ({ path: path.resolve(workspace, each) })),
  rawInput: call.arguments
})

const outcomeOf = (
  { result, output }: CallItem,
  workspace: string
): Effect.Effect<Pick<Acp.ToolCall, "content" | "locations">, never, Attachments> => {
  const plain = (words: string): Acp.ToolCallContent => fenced(stripVTControlCharacters(words))
  if (result === undefined) {
    return Effect.succeed(output === "" ? {} : { content: [plain(output.slice(-liveOutputLength).toWellFormed())] })
  }
  const { diff, path: changed } = result.meta ?? {}
  if (Predicate.isString(diff) && Predicate.isString(changed)) {
    const file = path.resolve(workspace, changed)
    const { content, line } = showDiff(file, diff)
    return Effect.succeed({ content, locations: [{ path: file, line }] })
  }
  return Effect.map(Effect.forEach(result.content, toBlock), (blocks) => ({
    content: blocks.map((block) => (block.type === "text" ? plain(block.text) : { type: "content", content: block }))
  }))
}

const callUpdates = (call: CallItem, previous: CallItem | undefined, workspace: string): Updates =>
  Effect.map(outcomeOf(call, workspace), (outcome): Array<Acp.SessionUpdate> => {
    if (previous === undefined) return [{ sessionUpdate: "tool_call", ...callFields(call, workspace), ...outcome }]
    if (call.state !== previous.state || call.arguments !== previous.arguments) {
      return [{ sessionUpdate: "tool_call_update", ...callFields(call, workspace), ...outcome }]
    }
    return call.output === previous.output
      ? []
      : [{ sessionUpdate: "tool_call_update", toolCallId: call.callId, ...outcome }]
  })

export const updatesFor = ({ item, previous }: ViewChange, { workspace, isReplay }: UpdateContext): Updates => {
  const said = (content: Acp.ContentBlock): Acp.SessionUpdate => ({
    sessionUpdate: "user_message_chunk",
    messageId: item.key,
    content
  })
  switch (item.kind) {
    case "message":
      if (!isReplay || item.state !== "delivered" || item.message.source.plugin !== undefined) break
      return Effect.forEach(item.message.content, (content) => Effect.map(toBlock(content), said))
    case "reply":
      return Effect.succeed(replyUpdates(item, previous?.kind === "reply" ? previous : undefined))
    case "call":
      return callUpdates(item, previous?.kind === "call" ? previous : undefined, workspace)
    case "command": {
      // Output of several lines goes in a code fence, since it may be laid out in columns.
      const shown = item.text.includes("\n") ? fence(item.text) : item.text
      return Effect.succeed([...(isReplay ? [said(text(item.line))] : []), ...(shown === "" ? [] : [aside(shown)])])
    }
    case "todos":
      return Effect.succeed([
        { sessionUpdate: "plan", entries: item.todos.map((todo) => ({ ...todo, priority: "medium" })) }
      ])
    // The host reports each notice as it comes, logged or not, so the log's are not sent as well.
    default:
  }
  return Effect.succeed([])
}
