import * as Schema from "effect/Schema"

export const CheckpointLimits = Schema.Struct({
  maxFileBytes: Schema.optionalWith(Schema.Positive, { default: () => 10 * 1024 ** 2 }),
  maxFiles: Schema.optionalWith(Schema.Positive, { default: () => 200_000 }),
  /** The disk space for one workspace's checkpoints. A single snapshot may take half of it. */
  maxBytes: Schema.optionalWith(Schema.Positive, { default: () => 1024 ** 3 }),
  maxTotalBytes: Schema.optionalWith(Schema.Positive, { default: () => 5 * 1024 ** 3 }),
  maxAgeDays: Schema.optionalWith(Schema.Positive, { default: () => 14 }),
  /** How long a call waits for a snapshot. */
  maxWaitMs: Schema.optionalWith(Schema.Positive, { default: () => 15_000 })
})
export type CheckpointLimits = typeof CheckpointLimits.Type
