import * as Schema from "effect/Schema"

export const Question = Schema.Struct({
  id: Schema.String,
  question: Schema.String,
  header: Schema.optional(Schema.String),
  /** Longer text to read before answering, such as a plan. */
  detail: Schema.optional(Schema.String),
  options: Schema.optional(
    Schema.Array(Schema.Struct({ label: Schema.String, description: Schema.optional(Schema.String) }))
  ),
  multiSelect: Schema.optional(Schema.Boolean),
  /** `approve` is the label of the option that accepts the plan in `detail`. */
  intent: Schema.optional(Schema.Struct({ kind: Schema.Literal("plan-review"), approve: Schema.String })),
  /**
   * Marks the first question of an MCP form: `header` names the server, and the other questions are the form's fields.
   * They are sent only if the option `submit` is chosen. `again` means that earlier answers need correcting.
   */
  form: Schema.optional(Schema.Struct({ submit: Schema.String, again: Schema.optional(Schema.Boolean) })),
  /** What the person typed before, to start from. */
  draft: Schema.optional(Schema.String)
})
export type Question = typeof Question.Type

/** A skipped question has nothing selected. `custom` replaces a single selection and adds to a multiple one. */
export const Answer = Schema.Struct({
  id: Schema.String,
  selected: Schema.Array(Schema.String),
  custom: Schema.optional(Schema.String),
  /** Words that go with the selection, and replace nothing. */
  note: Schema.optional(Schema.String)
})
export type Answer = typeof Answer.Type
