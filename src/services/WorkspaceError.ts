import * as Data from "effect/Data"

export class WorkspaceError extends Data.TaggedError("WorkspaceError")<{
  readonly code:
    | "NOT_FOUND"
    | "NOT_A_FILE"
    /** The path, or a part of it that must be a folder, is a file. */
    | "NOT_A_FOLDER"
    | "PERMISSION_DENIED"
    /** The path's `access` does not allow this. */
    | "SANDBOX_DENIED"
    /** The path no longer leads where it did when it was located. */
    | "PATH_CHANGED"
    | "FILE_CHANGED"
    | "IO_ERROR"
  readonly message: string
  readonly cause?: unknown
}> {}
