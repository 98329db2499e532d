import * as Schema from "effect/Schema"

/** What a call does, for an icon or a grouping. It grants nothing: permissions go by `access`. */
export const ToolKind = Schema.Literal("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "other")
export type ToolKind = typeof ToolKind.Type

/** How a call is shown to people. It is logged with the call. */
export const CallDisplay = Schema.Struct({
  kind: Schema.optional(ToolKind),
  /** What the call is about, such as its command or file. It is shown on one line, after the tool's name. */
  title: Schema.optional(Schema.String),
  /** The files or folders that it works on: absolute, or relative to the workspace. */
  paths: Schema.optional(Schema.Array(Schema.String))
})
export type CallDisplay = typeof CallDisplay.Type
