import * as path from "node:path"
import type { FinishedCall } from "../../../services/ExtensionPoints.js"
import { type JsonObject, textOf } from "../../../services/Message.js"
import type { SessionHandle, TurnError } from "../../../services/Session.js"
import { agentTypeOf, generalPurpose } from "../../shared/tools/agentType.js"
import { isMcpTool, modelName, permissionMode, promptFields, turnId } from "../payloads.js"
import { type Dialect, type NativeEvent, rootOf, type ToolUse } from "../protocol.js"
import { nativeCall } from "./calls.js"
import { toolError, toolResponse } from "./results.js"

const agentType = (session: SessionHandle): string => agentTypeOf(session) ?? generalPurpose

const toolFields = (call: ToolUse, workspace: string): JsonObject => {
  const { name, input } = nativeCall(call, workspace)
  return { tool_name: name, tool_input: input, tool_use_id: call.callId }
}

/** A command's `workdir` becomes the payload's `cwd`, since hooks resolve the command's paths against that. */
const workdirOf = ({ name, arguments: { workdir } }: ToolUse, workspace: string): JsonObject =>
  name === "bash" && typeof workdir === "string" ? { cwd: path.resolve(workspace, workdir) } : {}

const toolEvent = (name: string, call: ToolUse, workspace: string, more: JsonObject = {}): NativeEvent => {
  const tool = nativeCall(call, workspace).name
  return {
    name,
    subjects: tool === "Agent" ? [tool, "Task"] : [tool],
    fields: {
      ...workdirOf(call, workspace),
      ...toolFields(call, workspace),
      ...(isMcpTool(tool) && { mcp_server: { name: tool.split("__")[1], source: "dynamic" } }),
      ...more
    }
  }
}

/** Claude Code rejects these calls before running them, so its hooks do not see them as failed runs. */
const failedInputCheck = ({ call, outcome }: FinishedCall): boolean =>
  outcome.code === "INVALID_ARGS" || (call.name !== "bash" && /^(NO_MATCH|SEVERAL_MATCHES)$/.test(outcome.code ?? ""))

const resultEvents = (finished: FinishedCall, workspace: string): Array<NativeEvent> => {
  const { call, outcome, executed, durationMs } = finished
  if (!executed || failedInputCheck(finished)) return []
  const [name, fields] = outcome.isError
    ? ["PostToolUseFailure", { error: toolError(finished), is_interrupt: false }]
    : ["PostToolUse", { tool_response: toolResponse(call, outcome, workspace, durationMs) }]
  return [toolEvent(name, call, workspace, { ...fields, duration_ms: durationMs })]
}

const errorNames: Readonly<Record<string, string>> = {
  authentication: "authentication_failed",
  "no-credit": "billing_error",
  "unknown-model": "model_not_found",
  "context-overflow": "invalid_request",
  busy: "rate_limit",
  connection: "server_error"
}

const errorName = (error: TurnError | undefined): string =>
  (error?._tag === "ModelError" ? errorNames[error.reason] : undefined) ?? "unknown"

const loadReasons = { import: "include", folder: "nested_traversal", paths: "path_glob_match" } as const

const event = (name: string, fields: JsonObject, subject?: string): Array<NativeEvent> => [
  { name, fields, subjects: subject === undefined ? undefined : [subject] }
]

export const present: Dialect["present"] = (occurrence, session) => {
  const { workspace, parent } = session
  const atTop = (events: Array<NativeEvent>): Array<NativeEvent> => (parent ? [] : events)
  const start = (source: string): Array<NativeEvent> =>
    atTop(event("SessionStart", { source, ...(session.model && { model: modelName(session) }) }, source))

  switch (occurrence.kind) {
    case "start":
      return parent ? event("SubagentStart", {}, agentType(session)) : start(occurrence.source)
    case "end": {
      const reason = occurrence.reason === "exit" ? "prompt_input_exit" : occurrence.reason
      return atTop(event("SessionEnd", { reason }, reason))
    }
    case "prompt":
      return atTop(event("UserPromptSubmit", promptFields(occurrence)))
    case "expansion": {
      const { name, args } = occurrence
      const command = { command_name: name, command_args: args, command_source: "bridle" }
      const prompt = `/${name} ${args}`.trim()
      return event("UserPromptExpansion", { expansion_type: "slash_command", ...command, prompt }, name)
    }
    case "call":
      return [toolEvent("PreToolUse", occurrence.call, workspace)]
    case "approval":
      return [
        toolEvent("PermissionRequest", occurrence.call, workspace, {
          tool_use_id: undefined,
          permission_suggestions: []
        })
      ]
    case "result":
      return resultEvents(occurrence, workspace)
    case "batch":
      return event("PostToolBatch", {
        tool_calls: occurrence.calls.map(({ call, outcome }) => ({
          ...toolFields(call, workspace),
          tool_response: textOf(outcome.content)
        }))
      })
    case "stop": {
      const fields = { stop_hook_active: occurrence.active, last_assistant_message: occurrence.text }
      const tasks = occurrence.runningJobs.map(({ id, kind, status, label }) => ({
        id,
        type: kind === "bash" ? "shell" : kind,
        status,
        description: label
      }))
      const pending = { background_tasks: tasks, session_crons: [] }
      return event(parent ? "SubagentStop" : "Stop", { ...fields, ...pending }, agentType(session))
    }
    case "failure": {
      const { message } = occurrence
      const error = errorName(occurrence.error)
      const fields = { error, error_details: message, last_assistant_message: `API Error: ${message}` }
      return atTop(event("StopFailure", fields, error))
    }
    case "interrupt":
      return atTop(event("Interrupt", { source: occurrence.cause, reason: "interrupt" }))
    case "notification":
      return event("Notification", { message: occurrence.message, notification_type: occurrence.type }, occurrence.type)
    case "compacting": {
      const { trigger, instructions } = occurrence
      return event("PreCompact", { trigger, custom_instructions: instructions || null }, trigger)
    }
    case "compacted": {
      const { trigger, summary } = occurrence
      return [...start("compact"), ...event("PostCompact", { trigger, compact_summary: summary }, trigger)]
    }
    case "instructions": {
      const fields = { file_path: occurrence.path, memory_type: occurrence.owner === "user" ? "User" : "Project" }
      const reason = occurrence.reason === undefined ? "session_start" : loadReasons[occurrence.reason]
      return event("InstructionsLoaded", { ...fields, load_reason: reason }, reason)
    }
    case "elicitation": {
      const { server, message, requestedSchema } = occurrence
      const fields = { mcp_server_name: server, mode: "form", message, requested_schema: requestedSchema }
      return event("Elicitation", fields, server)
    }
    case "elicited": {
      const { server, action, content } = occurrence
      return event("ElicitationResult", { mcp_server_name: server, mode: "form", action, content }, server)
    }
  }
}

export const envelope: Dialect["envelope"] = (
  name,
  { session, transcript, rootTranscript, contextWindow, shellFolder }
) => {
  const root = rootOf(session)
  const inStep = /ToolUse|PostToolBatch|PermissionRequest|^(Subagent)?Stop$/.test(name)
  return {
    session_id: root.id,
    transcript_path: rootTranscript,
    cwd: shellFolder ?? session.workspace,
    ...(root.turn > 0 && { prompt_id: turnId(root) }),
    ...((inStep || name.startsWith("UserPrompt")) && { permission_mode: permissionMode(session) }),
    ...((inStep || name === "StopFailure") && {
      model: modelName(session),
      ...(contextWindow !== undefined && { context_window: { context_window_size: contextWindow } })
    }),
    ...(session.parent && { agent_id: session.id, agent_type: agentType(session) }),
    ...(name === "SubagentStop" && { agent_transcript_path: transcript }),
    hook_event_name: name
  }
}
