/** What both dialects put in a payload alike. */
import * as path from "node:path"
import * as Predicate from "effect/Predicate"
import { type JsonObject, textOf } from "../../services/Message.js"
import { isPlanning } from "../../services/PlanMode.js"
import type { SessionHandle } from "../../services/Session.js"
import type { Outcome } from "../../services/Tool.js"
import { asObject, asString } from "../shared/text/json.js"
import { rootOf, type ToolUse } from "./protocol.js"
import { stableId } from "./stableId.js"

/** The model's name without its provider, as Claude Code and Codex give it. */
export const modelName = ({ model = "" }: SessionHandle): string => model.slice(model.indexOf("/") + 1)

export const turnId = (session: SessionHandle, turn: number = session.turn): string => stableId(session.id, turn)

export const permissionMode = (session: SessionHandle): string => {
  if (isPlanning(session)) return "plan"
  const { approval, sandbox } = rootOf(session).permissions
  if (approval === "ask") return "default"
  return sandbox === "danger-full-access" ? "bypassPermissions" : "dontAsk"
}

export const isSubagentTool = (name: string): boolean => /^subagent(_|$)/.test(name)

export const isMcpTool = (name: string): boolean => name.startsWith("mcp__")

/** Calls to the tools that both programs know by another name, with `str_replace_editor`'s split by command. */
export interface FileCall {
  readonly kind: "read" | "write" | "edit"
  /** Bridle's argument for each of `file_path`, `content`, `old_string` and so on. */
  readonly keys: Readonly<Record<string, string>>
}

const same = (...keys: ReadonlyArray<string>): Record<string, string> =>
  Object.fromEntries(keys.map((key) => [key, key]))

export const fileCall = ({ name, arguments: args }: ToolUse): FileCall | undefined => {
  switch (name === "str_replace_editor" ? `editor ${asString(args["command"])}` : name) {
    case "read":
    case "read_image":
      return { kind: "read", keys: same("file_path", "offset", "limit") }
    case "write":
      return { kind: "write", keys: same("file_path", "content") }
    case "edit":
      return { kind: "edit", keys: same("file_path", "old_string", "new_string", "replace_all") }
    case "editor view":
      return { kind: "read", keys: { file_path: "path" } }
    case "editor create":
      return { kind: "write", keys: { file_path: "path", content: "file_text" } }
    case "editor str_replace":
    case "editor insert":
      return { kind: "edit", keys: { file_path: "path", old_string: "old_str", new_string: "new_str" } }
    default:
      return undefined
  }
}

/** The arguments under a program's names. `keys` gives Bridle's name for each of them. */
export const renamed = (args: JsonObject, keys: FileCall["keys"]): JsonObject =>
  Object.fromEntries(
    Object.entries(keys).flatMap(([theirs, ours]) => (Predicate.isNullable(args[ours]) ? [] : [[theirs, args[ours]]]))
  )

/** `input` replaces every argument that `keys` names. The others, which the hook never saw, keep their values. */
export const renamedBack = (args: JsonObject, keys: FileCall["keys"], input: JsonObject): JsonObject => ({
  ...Object.fromEntries(Object.entries(args).filter(([key]) => !Object.values(keys).includes(key))),
  ...renamed(input, Object.fromEntries(Object.entries(keys).map(([theirs, ours]) => [ours, theirs])))
})

/** The absolute path that a file tool's call is about. */
export const filePathOf = (call: ToolUse, { keys }: FileCall, workspace: string): string =>
  path.resolve(workspace, asString(renamed(call.arguments, keys)["file_path"]) ?? "")

const valueAt = (payload: JsonObject, dotted: string): unknown =>
  dotted
    .split(".")
    .reduce<unknown>((value, key) => (Array.isArray(value) ? value[Number(key)] : asObject(value)[key]), payload)

const placeholder = /\$\{([\w.-]+)\}/g

/** Fills in `${tool_input.command}` and the like. With `keepTypes`, a string that is one placeholder becomes its value. */
export const fillInput = (input: JsonObject, payload: JsonObject, keepTypes: boolean): JsonObject => {
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill)
    if (Predicate.isRecord(value)) return fillInput(value, payload, keepTypes)
    if (typeof value !== "string") return value
    if (keepTypes && value.match(placeholder)?.[0] === value) return valueAt(payload, value.slice(2, -1)) ?? null
    return value.replace(placeholder, (_, dotted: string) => {
      const found = valueAt(payload, dotted) ?? ""
      return asString(found) ?? JSON.stringify(found)
    })
  }
  return Object.fromEntries(Object.entries(input).map(([key, value]) => [key, fill(value)]))
}

/** Replaces `${NAME}` for these names alone, in one pass. */
export const fillVariables = (text: string, variables: Readonly<Record<string, string>>): string =>
  text.replace(placeholder, (whole, name: string) => (Object.hasOwn(variables, name) ? (variables[name] ?? "") : whole))

/** The server's own content blocks, or else what the model is shown. */
export const mcpContent = ({ value, content }: Outcome): ReadonlyArray<unknown> => {
  const blocks = asObject(value)["content"]
  return Array.isArray(blocks) ? blocks : [{ type: "text", text: textOf(content) }]
}

/** The text in a list of MCP content blocks. */
export const textOfBlocks = (blocks: ReadonlyArray<unknown>): string =>
  blocks.flatMap((block) => asString(asObject(block)["text"]) ?? []).join("\n")

/** For a command, `prompt` is the line that was typed. */
export const promptFields = ({ text, typed }: { text: string; typed?: string | undefined }): JsonObject =>
  typed === undefined ? { prompt: text } : { prompt: typed, expanded_prompt: text }
