import * as Effect from "effect/Effect"
import { Permissions, type Subject } from "../../../services/Permissions.js"
import { hostOf, hostSubject } from "../../shared/network/hostSubject.js"
import { asString } from "../../shared/text/json.js"
import { generalPurpose } from "../../shared/tools/agentType.js"
import { isBackground } from "../config/Handler.js"
import { fileCall, filePathOf, isSubagentTool } from "../payloads.js"
import type { Hook, NativeEvent, Occurrence, ToolUse } from "../protocol.js"

const subjectOf = (call: ToolUse, workspace: string): Subject | undefined => {
  const { name, arguments: args } = call
  const file = fileCall(call)
  if (file !== undefined) return { kind: "path", path: filePathOf(call, file, workspace) }
  const url = name === "web_fetch" ? (asString(args["url"]) ?? "") : ""
  if (URL.canParse(url)) return hostSubject(hostOf(new URL(url)))
  if (name === "bash") return { kind: "command", command: asString(args["command"]) ?? "" }
  if (name === "glob" || name === "grep") return { kind: "path", path: asString(args["path"]) ?? "." }
  if (name === "skill") return { kind: "labels", labels: [asString(args["name"]) ?? ""] }
  return isSubagentTool(name)
    ? { kind: "labels", labels: [asString(args["subagent_type"]) ?? generalPurpose] }
    : undefined
}

/** `if` is read as a deny rule would be: one part of a line is enough, and in doubt the hook runs. */
const meetsCondition = (rule: string, call: ToolUse, workspace: string): Effect.Effect<boolean, never, Permissions> =>
  Effect.flatMap(Permissions, ({ judge }) =>
    judge({
      toolName: call.name === "str_replace_editor" ? (fileCall(call)?.kind ?? call.name) : call.name,
      access: "read",
      subject: subjectOf(call, workspace),
      listener: undefined,
      workspace,
      sandbox: "read-only",
      rules: [{ deny: [rule] }],
      grants: []
    })
  ).pipe(Effect.map(({ kind }) => kind === "deny"))

/**
 * The same handler is one hook across settings files, but a plugin's or a skill's copy is its own. So is a copy that
 * blocks where another would not.
 */
export const identityOf = ({ dialect, source, event, handler, label }: Hook): string => {
  const work = handler.type === "command" ? [handler.command, handler.args, handler.shell, handler.if] : handler
  const origin = [source.root, source.kind === "skill" && source.file, source.env]
  const force = [isBackground(handler), handler.onFailure === "block"]
  return JSON.stringify([dialect.name, origin, event, label, work, force])
}

/** The hooks that run for an event, in the config's order. */
export const matching = (
  hooks: ReadonlyArray<Hook>,
  { name, subjects }: NativeEvent,
  occurrence: Occurrence,
  workspace: string
): Effect.Effect<Array<Hook>, never, Permissions> =>
  Effect.filter(
    hooks.filter(({ event, matches }) => event === name && (subjects?.some(matches) ?? true)),
    ({ handler }) => {
      if (handler.if === undefined) return Effect.succeed(true)
      return "call" in occurrence ? meetsCondition(handler.if, occurrence.call, workspace) : Effect.succeed(false)
    }
  ).pipe(
    Effect.map((matched) => {
      const identities = matched.map(identityOf)
      return matched.filter(
        (hook, index) => !hook.dialect.traits.runsDuplicatesOnce || identities.indexOf(identityOf(hook)) === index
      )
    })
  )
