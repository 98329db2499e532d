import * as Schema from "effect/Schema"
import { ApprovalPolicy } from "../../../services/Permissions.js"

const Names = Schema.optional(Schema.Array(Schema.String))

export const Config = Schema.Struct({
  /** `spawn` starts the subagent with an empty history, `fork` with a copy of its parent's. */
  provider: Schema.Literal("spawn", "fork"),
  /** By default `subagent`, or `subagent_fork` for a fork. */
  toolName: Schema.optional(Schema.String),
  enableRunInBackground: Schema.optional(Schema.Boolean),
  /** A `continuable` subagent runs in the background by default, and takes more messages from `send_message`. */
  backgroundMode: Schema.optional(Schema.Literal("one-shot", "continuable")),
  /** A background subagent's answer starts a turn in an idle session. By default, the host's `wake`. */
  wake: Schema.optional(Schema.Boolean),
  /** With `ask`, a subagent's approvals go to the root session's person. By default, the host's `subagentApproval`. */
  approval: Schema.optional(ApprovalPolicy),
  /** A model other than the parent's: `model` is `PROVIDER/NAME`, or a name at `provider`. */
  agentOptions: Schema.optional(Schema.Struct({ provider: Schema.optional(Schema.String), model: Schema.String })),
  /** Replaces the preset's persona. */
  persona: Schema.optional(Schema.String),
  /** By exact tool name. */
  toolFilter: Schema.optional(Schema.Struct({ allow: Names, deny: Names })),
  /** Can only lower the host's `limits.subagentDepth`. */
  maxDepth: Schema.optional(Schema.Union(Schema.NonNegativeInt, Schema.Literal("provider-managed")))
})
export type Config = typeof Config.Type

export const warningsOf = ({ backgroundMode, enableRunInBackground }: Config): Array<string> =>
  backgroundMode === "continuable" && enableRunInBackground === false
    ? ['"backgroundMode: continuable" has no effect with "enableRunInBackground: false".']
    : []

/** A bare name is taken to be at the parent's provider. */
export const modelOf = ({ agentOptions }: Config, parentModel: string | undefined): string | undefined => {
  if (agentOptions === undefined) return undefined
  const { model, provider = model.includes("/") ? undefined : parentModel?.split("/")[0] } = agentOptions
  return provider === undefined ? model : `${provider}/${model}`
}
