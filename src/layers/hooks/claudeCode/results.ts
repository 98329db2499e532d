/** Results of Bridle's tools as Claude Code shapes them, and back. */
import * as Schema from "effect/Schema"
import { BashValue, GlobValue, GrepValue, ReadValue, WriteValue } from "../../../services/BuiltInTools.js"
import type { FinishedCall } from "../../../services/ExtensionPoints.js"
import { type JsonObject, textOf } from "../../../services/Message.js"
import type { Outcome } from "../../../services/Tool.js"
import { asList, asObject, asString, parseObject } from "../../shared/text/json.js"
import { fileCall, isMcpTool, mcpContent, textOfBlocks } from "../payloads.js"
import type { ToolUse } from "../protocol.js"
import { type ClaudeCodeCall, nativeCall } from "./calls.js"

const chomp = (text: string): string => text.replace(/\n$/, "")

const fileResponse = ({ name, input }: ClaudeCodeCall, value: unknown, text: string): JsonObject => {
  const filePath = input["file_path"]
  if (name === "Read") {
    const read = Schema.is(ReadValue)(value) ? value : undefined
    if (read?.type === "image") return { type: "image", file: { filePath, type: read.attachment.mediaType } }
    const lines = text.split("\n").length
    const { content = text, startLine = 1, numLines = lines, totalLines = lines } = read ?? {}
    return { type: "text", file: { filePath, content, numLines, startLine, totalLines } }
  }
  const written = Schema.is(WriteValue)(value) ? value : undefined
  const originalFile = written?.before ?? null
  const common = { filePath, originalFile, userModified: false }
  const structuredPatch = originalFile === null ? [] : (written?.hunks ?? [])
  if (name === "Write") {
    return { type: originalFile === null ? "create" : "update", content: input["content"], structuredPatch, ...common }
  }
  const { old_string: oldString, new_string: newString, replace_all: replaceAll } = input
  return { oldString, newString, replaceAll, structuredPatch, ...common }
}

/** Each question's text, with the labels that were chosen. */
const answersByQuestion = (args: JsonObject, value: unknown): JsonObject => {
  const answers = asList(asObject(value)["answers"]).map(asObject)
  return Object.fromEntries(
    asList(args["questions"])
      .map(asObject)
      .map(({ id, question }) => {
        const { selected, custom } = answers.find((answer) => answer["id"] === id) ?? {}
        return [String(question), [...asList(selected), ...(custom === undefined ? [] : [custom])].join(", ")]
      })
  )
}

export const toolResponse = (call: ToolUse, outcome: Outcome, workspace: string, durationMs: number): unknown => {
  const native = nativeCall(call, workspace)
  const { value } = outcome
  const text = textOf(outcome.content)
  if (isMcpTool(call.name)) return mcpContent(outcome)
  if (fileCall(call)) return fileResponse(native, value, text)
  switch (native.name) {
    case "Bash": {
      const { stdout = text, stderr = "", jobId } = Schema.is(BashValue)(value) ? value : {}
      const flags = { interrupted: false, isImage: false, noOutputExpected: false }
      return { stdout: chomp(stdout), stderr: chomp(stderr), ...flags, ...(jobId && { backgroundTaskId: jobId }) }
    }
    case "Glob": {
      const { files = [], truncated = false } = Schema.is(GlobValue)(value) ? value : {}
      return { filenames: files, numFiles: files.length, truncated, durationMs }
    }
    case "Grep": {
      const { matches = [], files } = Schema.is(GrepValue)(value) ? value : {}
      if (files !== undefined) {
        return { mode: call.arguments["output_mode"], numFiles: files.length, filenames: files.map(({ path }) => path) }
      }
      const filenames = [...new Set(matches.map((match) => match.path))]
      const content = matches.map((match) => `${match.path}:${match.line}:${match.text}`).join("\n")
      return { mode: "content", numFiles: filenames.length, filenames, content, numLines: matches.length }
    }
    case "Agent":
      return {
        status: call.arguments["run_in_background"] === true ? "async_launched" : "completed",
        prompt: call.arguments["prompt"],
        agentId: outcome.meta?.["sessionId"] ?? asObject(value)["id"],
        agentType: native.input["subagent_type"],
        content: [{ type: "text", text }],
        totalDurationMs: durationMs,
        ...agentTotals(outcome.meta)
      }
    case "AskUserQuestion":
      return {
        questions: native.input["questions"],
        answers: value === undefined ? parseObject(text)?.["answers"] : answersByQuestion(call.arguments, value)
      }
    default:
      return text
  }
}

const agentTotals = ({ usage, toolCalls }: JsonObject = {}): JsonObject => {
  if (usage === undefined) return {}
  const [input, output] = [Number(asObject(usage)["inputTokens"] ?? 0), Number(asObject(usage)["outputTokens"] ?? 0)]
  return {
    totalTokens: input + output,
    totalToolUseCount: toolCalls,
    usage: { input_tokens: input, output_tokens: output }
  }
}

/** The `error` of a failed call. */
export const toolError = ({ outcome: { value, content } }: FinishedCall): string =>
  Schema.is(BashValue)(value) && value.exitCode !== null && !value.timedOut
    ? [`Exit code ${value.exitCode}`, chomp(value.stdout), chomp(value.stderr)].filter(Boolean).join("\n")
    : textOf(content).replace(/^Error: /, "")

/** What the model is to see for a hook's `updatedToolOutput`, if that has the shape of the tool's response. */
export const updatedOutput = (call: ToolUse, workspace: string, updated: unknown): string | undefined => {
  const fields = asObject(updated)
  const blocks = (list: unknown): string | undefined => (Array.isArray(list) ? textOfBlocks(list) : undefined)
  if (isMcpTool(call.name)) return asString(updated) ?? blocks(updated) ?? blocks(fields["content"])
  const filenames = Array.isArray(fields["filenames"]) ? fields["filenames"].join("\n") : undefined
  switch (nativeCall(call, workspace).name) {
    case "Bash":
      return asString(fields["stdout"])?.concat(fields["stderr"] ? `\n${asString(fields["stderr"]) ?? ""}` : "")
    case "Read":
      return asString(asObject(fields["file"])["content"])
    case "Write":
    case "Edit":
      return asString(fields["filePath"])?.concat(" was written.")
    case "Glob":
      return filenames
    case "Grep":
      return asString(fields["content"]) ?? filenames
    case "Agent":
      return blocks(fields["content"])
    case "AskUserQuestion":
      return fields["answers"] === undefined ? undefined : JSON.stringify({ answers: fields["answers"] })
    default:
      return asString(updated)
  }
}
