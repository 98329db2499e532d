import * as Schema from "effect/Schema"

const fields = { message: Schema.String }

export class Unauthorized extends Schema.TaggedError<Unauthorized>()("Unauthorized", fields) {}
/** The request's `Host` or `Origin` is not this server's, or its caller may not do this. */
export class Forbidden extends Schema.TaggedError<Forbidden>()("Forbidden", fields) {}
export class TooLarge extends Schema.TaggedError<TooLarge>()("TooLarge", fields) {}

/** The HTTP status of each error. Its body is the error as JSON. */
export const statuses = {
  BadRequest: 400,
  Unauthorized: 401,
  Forbidden: 403,
  NotFound: 404,
  Conflict: 409,
  TooLarge: 413,
  Unavailable: 503
} as const
