/** Bridle's tools as Codex names and shapes them, and back. */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { BashValue } from "../../../services/BuiltInTools.js"
import type { FinishedCall } from "../../../services/ExtensionPoints.js"
import { type JsonObject, textOf } from "../../../services/Message.js"
import { asObject } from "../../shared/text/json.js"
import { fileCall, isMcpTool, isSubagentTool, mcpContent, renamed, renamedBack } from "../payloads.js"
import type { ToolUse } from "../protocol.js"
import { fromPatch, patchPath, toPatch } from "./patch.js"

export interface CodexCall {
  readonly name: string
  /** Other names that a matcher may use. */
  readonly aliases: ReadonlyArray<string>
  readonly input: JsonObject
  /** Bridle's arguments for a hook's `updatedInput`, or what is wrong with it. */
  readonly back: (input: JsonObject) => Either.Either<JsonObject, string>
}

export const nativeCall = (call: ToolUse, workspace: string): CodexCall => {
  const { name, arguments: args } = call
  const withText =
    (key: string, use: (text: string) => Either.Either<JsonObject, string>): CodexCall["back"] =>
    (input) =>
      typeof input[key] === "string" ? use(input[key]) : Either.left(`${key} must be a string`)
  const byKey = (theirs: string, ours: string): Pick<CodexCall, "input" | "back"> => ({
    input: renamed(args, { [theirs]: ours }),
    back: withText(theirs, (text) => Either.right(renamedBack(args, { [theirs]: ours }, { [theirs]: text })))
  })

  const file = fileCall(call)
  if (file !== undefined && file.kind !== "read") {
    return {
      name: "apply_patch",
      aliases: ["Edit", "Write"],
      input: { command: toPatch(call, file, workspace) },
      back: withText("command", (patch) => fromPatch(call, file, workspace, patch))
    }
  }
  if (name === "bash") return { name: "Bash", aliases: [], ...byKey("command", "command") }
  if (isSubagentTool(name)) return { name: "spawn_agent", aliases: ["Agent"], ...byKey("message", "prompt") }
  return { name, aliases: [], input: args, back: Either.right }
}

export const toolResponse = ({ call, outcome, durationMs }: FinishedCall, workspace: string): unknown => {
  const { value } = outcome
  if (isMcpTool(call.name)) return { content: mcpContent(outcome), ...(outcome.isError && { isError: true }) }
  if (call.name === "bash" && Schema.is(BashValue)(value) && value.jobId === undefined) {
    return value.stdout + value.stderr
  }
  if (isSubagentTool(call.name)) {
    const id = outcome.meta?.["sessionId"] ?? asObject(value)["id"]
    return JSON.stringify({ agent_id: id, nickname: call.arguments["description"] })
  }
  const file = fileCall(call)
  if (file === undefined || file.kind === "read") return textOf(outcome.content)
  const added = file.kind === "write" && typeof asObject(value)["before"] !== "string"
  const changed = `${added ? "A" : "M"} ${patchPath(call, file, workspace)}`
  const seconds = Math.round(durationMs / 100) / 10
  return `Exit code: 0\nWall time: ${seconds} seconds\nOutput:\nSuccess. Updated the following files:\n${changed}\n`
}
