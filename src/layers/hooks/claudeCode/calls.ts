/** Calls of Bridle's tools as Claude Code names and shapes them, and back. */
import type { JsonObject } from "../../../services/Message.js"
import { asList, asObject, asString, stringsIn, withoutNullish } from "../../shared/text/json.js"
import { generalPurpose } from "../../shared/tools/agentType.js"
import { fileCall, filePathOf, isSubagentTool, renamed, renamedBack } from "../payloads.js"
import type { ToolUse } from "../protocol.js"

export interface ClaudeCodeCall {
  readonly name: string
  readonly input: JsonObject
  /** Bridle's arguments for a hook's `updatedInput`. The tool's own Schema then judges them. */
  readonly back: (input: JsonObject) => JsonObject
}

const otherNames: Readonly<Record<string, string>> = {
  glob: "Glob",
  todo_write: "TodoWrite",
  exit_plan_mode: "ExitPlanMode",
  list_mcp_resources: "ListMcpResourcesTool",
  read_mcp_resource: "ReadMcpResourceTool"
}

const bash = (args: JsonObject): ClaudeCodeCall => {
  const keys = {
    command: "command",
    description: "description",
    timeout: "timeoutMs",
    run_in_background: "run_in_background"
  }
  const unsandboxed = args["sandbox_permissions"] === "danger-full-access"
  return {
    name: "Bash",
    input: { ...renamed(args, keys), ...(unsandboxed && { dangerouslyDisableSandbox: true }) },
    back: (input) => {
      const rewritten = renamedBack(args, keys, { description: args["description"], ...input })
      // A rewrite can withdraw a request to leave the sandbox, but never make one.
      const { sandbox_permissions: _mode, justification: _why, ...confined } = rewritten
      return unsandboxed && input["dangerouslyDisableSandbox"] !== true ? confined : rewritten
    }
  }
}

const grepKeys = {
  pattern: "pattern",
  path: "path",
  glob: "include",
  type: "type",
  output_mode: "output_mode",
  multiline: "multiline",
  "-i": "ignore_case",
  "-A": "after",
  "-B": "before",
  "-C": "context",
  head_limit: "limit",
  offset: "offset"
}

/** Claude Code has one query, so each of Bridle's is a line of it. */
const search = (args: JsonObject): ClaudeCodeCall => ({
  name: "WebSearch",
  input: { query: stringsIn(args["queries"]).join("\n") },
  back: ({ query }) => ({ queries: asString(query)?.split("\n") })
})

const questions = (args: JsonObject): ClaudeCodeCall => {
  const asked = asList(args["questions"]).map(asObject)
  return {
    name: "AskUserQuestion",
    input: {
      questions: asked.map(({ question, header = "", options = [], multi_select: multiSelect = false }) => ({
        question,
        header,
        options,
        multiSelect
      }))
    },
    back: (input) => ({
      questions: Array.isArray(input["questions"])
        ? input["questions"]
            .map(asObject)
            .map(({ multiSelect, ...question }, index) =>
              withoutNullish({ id: asked[index]?.["id"] ?? `added-${index}`, ...question, multi_select: multiSelect })
            )
        : input["questions"]
    })
  }
}

export const nativeCall = (call: ToolUse, workspace: string): ClaudeCodeCall => {
  const { name, arguments: args } = call
  const byKeys = (theirs: string, keys: Record<string, string>, defaults: JsonObject = {}): ClaudeCodeCall => ({
    name: theirs,
    input: { ...defaults, ...renamed(args, keys) },
    back: (input) => renamedBack(args, keys, input)
  })
  const file = fileCall(call)
  if (file !== undefined) {
    const defaults = file.kind === "edit" ? { old_string: "", new_string: "", replace_all: false } : {}
    const form = byKeys({ read: "Read", write: "Write", edit: "Edit" }[file.kind], file.keys, defaults)
    return { ...form, input: { ...form.input, file_path: filePathOf(call, file, workspace) } }
  }
  if (name === "bash") return bash(args)
  if (name === "grep") return byKeys("Grep", grepKeys, { output_mode: "content" })
  if (name === "web_fetch") return byKeys("WebFetch", { url: "url" }, { prompt: "" })
  if (name === "web_search") return search(args)
  if (name === "skill") return byKeys("Skill", { skill: "name" })
  if (name === "ask_user_question") return questions(args)
  if (isSubagentTool(name)) {
    const keys = {
      description: "description",
      prompt: "prompt",
      subagent_type: "subagent_type",
      run_in_background: "run_in_background"
    }
    return byKeys("Agent", keys, { subagent_type: generalPurpose, run_in_background: false })
  }
  return {
    name: Object.hasOwn(otherNames, name) ? (otherNames[name] ?? name) : name,
    input: args,
    back: (input) => input
  }
}
