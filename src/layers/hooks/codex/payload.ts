import type { JsonObject } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import { agentTypeOf } from "../../shared/tools/agentType.js"
import { fillInput, fillVariables, modelName, permissionMode, promptFields, turnId } from "../payloads.js"
import { type Dialect, type NativeEvent, rootOf, type ToolUse } from "../protocol.js"
import { nativeCall, toolResponse } from "./tools.js"

const agentType = (session: SessionHandle): string => agentTypeOf(session) ?? "default"

export const present: Dialect["present"] = (occurrence, session) => {
  const { workspace, parent } = session
  const matchedBy = (name: string, key: string, value: string): NativeEvent => ({
    name,
    subjects: [value],
    fields: { [key]: value }
  })
  const toolEvent = (name: string, call: ToolUse, more: JsonObject = {}): NativeEvent => {
    const { name: tool, aliases, input } = nativeCall(call, workspace)
    const fields = { tool_name: tool, tool_input: input, tool_use_id: call.callId, ...more }
    return { name, subjects: [tool, ...aliases], fields }
  }

  switch (occurrence.kind) {
    case "start":
      return [
        parent
          ? matchedBy("SubagentStart", "agent_type", agentType(session))
          : matchedBy("SessionStart", "source", occurrence.source)
      ]
    case "end":
      return parent ? [] : [matchedBy("SessionEnd", "reason", "other")]
    case "prompt":
      return [{ name: "UserPromptSubmit", fields: promptFields(occurrence) }]
    case "call":
      return [toolEvent("PreToolUse", occurrence.call)]
    case "approval": {
      const { call } = occurrence
      const description = call.arguments["justification"] ?? call.arguments["description"]
      const input = { description, ...nativeCall(call, workspace).input }
      return [toolEvent("PermissionRequest", call, { tool_input: input, tool_use_id: undefined })]
    }
    case "result": {
      const { call, outcome, executed } = occurrence
      if (!executed || (outcome.isError && nativeCall(call, workspace).name === "apply_patch")) return []
      return [toolEvent("PostToolUse", call, { tool_response: toolResponse(occurrence, workspace) })]
    }
    case "stop": {
      const fields = { stop_hook_active: occurrence.active, last_assistant_message: occurrence.text || null }
      return [{ name: parent ? "SubagentStop" : "Stop", subjects: [agentType(session)], fields }]
    }
    case "interrupt":
      return parent ? [] : [{ name: "Interrupt", fields: {} }]
    case "compacting":
      return [matchedBy("PreCompact", "trigger", occurrence.trigger)]
    case "compacted": {
      const restart = parent ? [] : [matchedBy("SessionStart", "source", "compact")]
      return [matchedBy("PostCompact", "trigger", occurrence.trigger), ...restart]
    }
    default:
      return []
  }
}

export const envelope: Dialect["envelope"] = (name, { session, transcript, rootTranscript }) => {
  const mode = permissionMode(session)
  return {
    session_id: rootOf(session).id,
    ...(!name.startsWith("Session") && { turn_id: turnId(session) }),
    ...(session.parent && { agent_id: session.id, agent_type: agentType(session) }),
    ...(name === "SubagentStop"
      ? { transcript_path: rootTranscript, agent_transcript_path: transcript }
      : { transcript_path: transcript }),
    cwd: session.workspace,
    hook_event_name: name,
    ...(name !== "SessionEnd" && { model: modelName(session) }),
    ...(name !== "SessionEnd" && !name.endsWith("Compact") && { permission_mode: mode })
  }
}

export const action: Dialect["action"] = ({ hook: { handler, source, label }, session }, payload) => {
  if (handler.type === "mcp_tool") {
    const { server, tool, input = {} } = handler
    return { type: "mcp_tool", server, tool, input: fillInput(input, payload, true) }
  }
  return {
    type: "command",
    argv: [process.env["SHELL"] || "bash", "-c", fillVariables(label, source.env)],
    cwd: session.workspace,
    env: source.env,
    stdin: JSON.stringify(payload)
  }
}
