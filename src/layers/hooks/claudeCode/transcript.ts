import type { AssistantBlock, JsonObject } from "../../../services/Message.js"
import { textOf } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { BuiltInEvent } from "../../../services/SessionEvent.js"
import { parseObject } from "../../shared/text/json.js"
import { modelName, turnId } from "../payloads.js"
import { rootOf, type ToolUse, type TranscriptFormat } from "../protocol.js"
import { stableId } from "../stableId.js"
import { nativeCall } from "./calls.js"
import { toolResponse } from "./results.js"

const start: TranscriptFormat["start"] = (session: SessionHandle, gitBranch: string) => {
  const { workspace } = session
  const calls = new Map<string, ToolUse>()
  let parentUuid: string | null = null
  let turn = 0

  const blockOf = (block: AssistantBlock): JsonObject => {
    if (block.type === "text") return { type: "text", text: block.text }
    if (block.type === "reasoning") return { type: "thinking", thinking: block.text }
    const call = { callId: block.id, name: block.name, arguments: parseObject(block.arguments) ?? {} }
    calls.set(block.id, call)
    const { name, input } = nativeCall(call, workspace)
    return { type: "tool_use", id: block.id, name, input }
  }

  const bodiesOf = (event: BuiltInEvent): Array<JsonObject> => {
    switch (event.type) {
      case "turn/start":
        turn = event.data.turn
        return []
      case "user/message": {
        const message = { role: "user", content: textOf(event.data.content) }
        const meta = event.data.source.kind === "plugin" && { isMeta: true }
        return [{ type: "user", promptId: turnId(session, turn), message, ...meta }]
      }
      case "assistant/message": {
        const { content } = event.data.message
        const { inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0 } = event.data.usage ?? {}
        const message = {
          id: `msg_${stableId(session.id, event.seq)}`,
          type: "message",
          role: "assistant",
          model: modelName(session),
          stop_reason: content.some(({ type }) => type === "tool-call") ? "tool_use" : "end_turn",
          usage: {
            input_tokens: Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens),
            cache_creation_input_tokens: cacheWriteTokens,
            cache_read_input_tokens: cacheReadTokens,
            output_tokens: outputTokens
          }
        }
        return content.map((block) => ({ type: "assistant", message: { ...message, content: [blockOf(block)] } }))
      }
      case "tool/result": {
        const { message, meta } = event.data
        const call = calls.get(message.callId)
        if (call === undefined) return []
        calls.delete(message.callId)
        const text = textOf(message.content)
        const block = { type: "tool_result", tool_use_id: call.callId, content: text, is_error: message.isError }
        const toolUseResult = message.isError ? text : toolResponse(call, { ...message, meta }, workspace, 0)
        return [{ type: "user", message: { role: "user", content: [block] }, toolUseResult }]
      }
      default:
        return []
    }
  }

  return (event) =>
    bodiesOf(event).map((body, index) => {
      const uuid = stableId(session.id, event.seq, index)
      const timestamp = new Date(event.time).toISOString()
      const place = { cwd: workspace, sessionId: rootOf(session).id, gitBranch }
      const row = { parentUuid, isSidechain: session.parent !== undefined, ...body, uuid, timestamp, ...place }
      parentUuid = uuid
      return row
    })
}

export const transcript: TranscriptFormat = {
  fileName: (session) => (session.parent ? `subagents/agent-${session.id}.jsonl` : `${session.id}.jsonl`),
  start
}
