import { type AssistantBlock, type JsonObject, textOf } from "../../../services/Message.js"
import type { BuiltInEvent } from "../../../services/SessionEvent.js"
import { parseObject } from "../../shared/text/json.js"
import { modelName, turnId } from "../payloads.js"
import type { TranscriptFormat } from "../protocol.js"
import { nativeCall } from "./tools.js"

type Row = readonly [type: string, payload: JsonObject]

const message = (role: string, text: string): Row => [
  "response_item",
  { type: "message", role, content: [{ type: role === "assistant" ? "output_text" : "input_text", text }] }
]

const start: TranscriptFormat["start"] = (session, branch) => {
  const { id, workspace: cwd } = session
  let begun = false
  let lastWords: string | null = null

  const rowsOfBlock = (block: AssistantBlock): Array<Row> => {
    if (block.type === "reasoning") return []
    if (block.type === "text") return [message("assistant", (lastWords = block.text))]
    const call = { callId: block.id, name: block.name, arguments: parseObject(block.arguments) ?? {} }
    const { name, input } = nativeCall(call, cwd)
    const [called, args] = name === "Bash" ? ["exec_command", { cmd: input["command"] }] : [name, input]
    return [
      ["response_item", { type: "function_call", name: called, arguments: JSON.stringify(args), call_id: block.id }]
    ]
  }

  const rowsOf = (event: BuiltInEvent): Array<Row> => {
    switch (event.type) {
      case "turn/start": {
        const turn = { turn_id: turnId(session, event.data.turn) }
        return [
          ["event_msg", { type: "task_started", ...turn }],
          ["turn_context", { ...turn, cwd, model: modelName(session) }]
        ]
      }
      case "turn/end":
        return [
          [
            "event_msg",
            { type: "task_complete", turn_id: turnId(session, event.data.turn), last_agent_message: lastWords }
          ]
        ]
      case "user/message":
        return [message(event.data.source.kind === "plugin" ? "developer" : "user", textOf(event.data.content))]
      case "assistant/message":
        return event.data.message.content.flatMap(rowsOfBlock)
      case "tool/result": {
        const { callId, content } = event.data.message
        const output = { type: "function_call_output", call_id: callId, output: textOf(content) }
        return event.data.caller === undefined ? [["response_item", output]] : []
      }
      default:
        return []
    }
  }

  return (event) => {
    const timestamp = new Date(event.time).toISOString()
    const meta: Array<Row> = begun
      ? []
      : [["session_meta", { id, timestamp, cwd, originator: "bridle", git: { branch } }]]
    begun = true
    return [...meta, ...rowsOf(event)].map(([type, payload]) => ({ timestamp, type, payload }))
  }
}

export const transcript: TranscriptFormat = {
  fileName: ({ id, header }) =>
    `rollout-${new Date(header.createdAt).toISOString().slice(0, 19).replaceAll(":", "-")}-${id}.jsonl`,
  start
}
