import * as Schema from "effect/Schema"

export const RunMode = Schema.Literal("run", "update")
export type RunMode = typeof RunMode.Type

export const runIds = { pluginId: Schema.String, packageId: Schema.String, pluginRunId: Schema.String }

/** A dynamic plugin's package that has a client half is about to run. */
export const RunRequest = Schema.Struct({
  requestId: Schema.String,
  agentId: Schema.String,
  ...runIds,
  mode: RunMode,
  name: Schema.String,
  purpose: Schema.String,
  inject: Schema.Array(Schema.String),
  requiresApproval: Schema.Boolean
})
export type RunRequest = typeof RunRequest.Type

export const RunAnswer = Schema.Union(
  /** `futureVersions` also approves this plugin's other packages, as long as they inject nothing new. */
  Schema.Struct({ outcome: Schema.Literal("approved"), futureVersions: Schema.optional(Schema.Boolean) }),
  Schema.Struct({ outcome: Schema.Literal("rejected"), feedback: Schema.optional(Schema.String) })
)
export type RunAnswer = typeof RunAnswer.Type
