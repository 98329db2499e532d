import * as Data from "effect/Data"

/** PostgreSQL cannot be reached or set up. The message never holds a password. */
export class DatabaseError extends Data.TaggedError("DatabaseError")<{ readonly message: string }> {}
