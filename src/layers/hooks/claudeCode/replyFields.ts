import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { JsonObject } from "../../../services/Message.js"
import { decodeReply } from "../replies.js"

const text = Schema.optional(Schema.String)
const flag = Schema.optional(Schema.Boolean)
const anything = Schema.optional(Schema.Unknown)

const Specific = Schema.Struct({
  hookEventName: Schema.String,
  additionalContext: text,
  permissionDecision: Schema.optional(Schema.Literal("allow", "deny", "ask", "defer")),
  permissionDecisionReason: text,
  updatedInput: Schema.optional(JsonObject),
  decision: Schema.optional(
    Schema.Struct({
      behavior: Schema.Literal("allow", "deny"),
      updatedInput: Schema.optional(JsonObject),
      updatedPermissions: anything,
      message: text,
      interrupt: flag
    })
  ),
  updatedToolOutput: anything,
  updatedMCPToolOutput: anything,
  initialUserMessage: text,
  sessionTitle: text,
  reloadSkills: flag,
  watchPaths: anything,
  action: Schema.optional(Schema.Literal("accept", "decline", "cancel")),
  content: Schema.optional(JsonObject)
})
export type Specific = Omit<typeof Specific.Type, "hookEventName">

const Reply = Schema.Struct({
  continue: flag,
  stopReason: text,
  suppressOutput: flag,
  systemMessage: text,
  terminalSequence: anything,
  decision: Schema.optional(Schema.Literal("approve", "block")),
  reason: text,
  additionalContext: anything,
  hookSpecificOutput: Schema.optional(Specific)
})
export type Reply = typeof Reply.Type

const context = ["additionalContext"]

/** What `hookSpecificOutput` has on each event. Any other key is ignored there, whatever its type. */
const specificFields: Readonly<Record<string, ReadonlyArray<string>>> = {
  SessionStart: [...context, "initialUserMessage", "sessionTitle", "watchPaths", "reloadSkills"],
  UserPromptSubmit: [...context, "sessionTitle"],
  UserPromptExpansion: context,
  PreToolUse: [...context, "permissionDecision", "permissionDecisionReason", "updatedInput"],
  PermissionRequest: ["decision"],
  PostToolUse: [...context, "updatedToolOutput", "updatedMCPToolOutput"],
  PostToolUseFailure: context,
  PostToolBatch: context,
  Stop: context,
  SubagentStart: context,
  SubagentStop: context,
  Notification: context,
  Elicitation: ["action", "content"],
  ElicitationResult: ["action", "content"]
}

const narrowed = (json: JsonObject, event: string): JsonObject => {
  const specific = json["hookSpecificOutput"]
  if (!Predicate.isRecord(specific)) return json
  const known = ["hookEventName", ...(specificFields[event] ?? [])]
  return {
    ...json,
    hookSpecificOutput: Object.fromEntries(Object.entries(specific).filter(([key]) => known.includes(key)))
  }
}

/** On the left, why the reply is void. */
export const decode = (event: string, json: JsonObject | undefined): Either.Either<Reply, string> =>
  Either.filterOrLeft(
    decodeReply(Reply, json && narrowed(json, event), "ignore"),
    ({ hookSpecificOutput }) => (hookSpecificOutput?.hookEventName ?? event) === event,
    () => `wrote a reply that is not valid (hookSpecificOutput.hookEventName: must be "${event}")`
  )
