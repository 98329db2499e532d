/** Bridle's `write` and `edit` as the text of an `apply_patch` call, and back. */
import * as path from "node:path"
import * as Either from "effect/Either"
import type { JsonObject } from "../../../services/Message.js"
import { asString } from "../../shared/text/json.js"
import { type FileCall, filePathOf, renamed, renamedBack } from "../payloads.js"
import type { ToolUse } from "../protocol.js"

/** Relative to the workspace, if inside it. */
export const patchPath = (call: ToolUse, file: FileCall, workspace: string): string => {
  const absolute = filePathOf(call, file, workspace)
  return absolute.startsWith(workspace + path.sep) ? absolute.slice(workspace.length + 1) : absolute
}

const marked = (mark: string, text: unknown): Array<string> =>
  typeof text === "string" && text !== ""
    ? text
        .replace(/\n$/, "")
        .split("\n")
        .map((line) => mark + line)
    : []

export const toPatch = (call: ToolUse, file: FileCall, workspace: string): string => {
  const { content, old_string: before, new_string: after } = renamed(call.arguments, file.keys)
  const name = patchPath(call, file, workspace).replaceAll("\n", "\\n")
  const body =
    file.kind === "write"
      ? [`*** Add File: ${name}`, ...marked("+", content)]
      : [`*** Update File: ${name}`, "@@", ...marked("-", before), ...marked("+", after)]
  return ["*** Begin Patch", ...body, "*** End Patch", ""].join("\n")
}

const onePatch =
  /^\s*\*\*\* Begin Patch\n\*\*\* (Add|Update) File: (.+)\n(?:@@.*\n)?([^]*?)(?:\*\*\* End of File\n)?\*\*\* End Patch\s*$/

/** The call's arguments for a rewritten patch. On the left, why one call of this tool cannot apply it. */
export const fromPatch = (
  call: ToolUse,
  file: FileCall,
  workspace: string,
  patch: string
): Either.Either<JsonObject, string> => {
  if (patch === toPatch(call, file, workspace)) return Either.right(call.arguments)
  const [, verb, name, body = ""] = onePatch.exec(patch) ?? []
  const lines = body.split("\n").slice(0, -1)
  const adds = file.kind === "write"
  if (verb !== (adds ? "Add" : "Update") || !lines.every((line) => (adds ? /^\+/ : /^([-+ ]|$)/).test(line))) {
    return Either.left(`it must be a patch that ${adds ? "adds one file" : "updates one file in one hunk"}`)
  }
  const old = renamed(call.arguments, file.keys)
  // A patch cannot say whether a text ends its last line, so each keeps the ending that it had.
  const side = (without: string, original: unknown): string => {
    const kept = lines.filter((line) => !line.startsWith(without)).map((line) => line.slice(1))
    const text = asString(original) ?? ""
    return kept.join("\n") + (kept.length > 0 && (text.endsWith("\n") || (adds && text === "")) ? "\n" : "")
  }
  const texts = adds
    ? { content: side("-", old["content"]) }
    : { old_string: side("+", old["old_string"]), new_string: side("-", old["new_string"]) }
  return Either.right(renamedBack(call.arguments, file.keys, { ...old, ...texts, file_path: name }))
}
