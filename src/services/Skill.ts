import type * as Effect from "effect/Effect"

/** Instructions for one kind of task. The model knows only the name and description until it asks for the rest. */
export interface Skill {
  readonly name: string
  readonly description: string
  /** Gives the instructions. A failure's message goes to the model. */
  readonly load: Effect.Effect<string, unknown>
}
