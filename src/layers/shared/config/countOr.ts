import * as Schema from "effect/Schema"

/** A config key that holds a positive whole number, and what it is when left out. */
export const countOr = (fallback: number): Schema.optionalWith<Schema.Schema<number>, { default: () => number }> =>
  Schema.optionalWith(Schema.asSchema(Schema.Int.pipe(Schema.positive())), { default: () => fallback })
