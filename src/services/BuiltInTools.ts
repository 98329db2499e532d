/**
 * The arguments and result values of the shell, file and search tools. A value is what listeners and
 * `Session.callTool` find in `Outcome.value`. Paths in values are absolute, unless noted.
 */
import * as JSONSchema from "effect/JSONSchema"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { AttachmentRef } from "./Message.js"
import type { Escalation } from "./Permissions.js"

const text = (description: string): typeof Schema.String => Schema.String.annotations({ description })

/** The system cannot carry a NUL in a path or an argument. */
const word = (description: string): Schema.Schema<string> =>
  Schema.String.pipe(
    Schema.filter((value) => (value === "" ? "must not be empty" : !value.includes("\0") || "must not hold a NUL"))
  ).annotations({ jsonSchema: { type: "string", description } })

const count = (description: string): Schema.Schema<number> =>
  Schema.Number.pipe(
    Schema.filter((value) => (Number.isInteger(value) && value >= 1) || "must be a whole number, 1 or more")
  ).annotations({ jsonSchema: { type: "integer", minimum: 1, description } })

const amount = (description: string): Schema.Schema<number> =>
  Schema.Number.pipe(
    Schema.filter((value) => (Number.isSafeInteger(value) && value >= 0) || "must be a whole number, 0 or more")
  ).annotations({ jsonSchema: { type: "integer", minimum: 0, description } })

/** Models often send `null` for an argument that they mean to leave out. It is accepted, but not advertised. */
const optional = <A>(schema: Schema.Schema<A>): Schema.PropertySignature<"?:", A, never, "?:", unknown> => {
  const given = Schema.declare(Predicate.isUnknown, { jsonSchema: JSONSchema.fromAST(schema.ast, { definitions: {} }) })
  return Schema.optionalToOptional(given, Schema.compose(given, schema), {
    decode: Option.filter(Predicate.isNotNullable),
    encode: (value) => value
  })
}

const integer = Schema.Number.pipe(
  Schema.filter((value) => Number.isInteger(value) || "must be a whole number", { jsonSchema: { type: "integer" } })
)

const flag = (description: string): typeof Schema.Boolean => Schema.Boolean.annotations({ description })

const escalation = {
  sandbox_permissions: optional(
    Schema.Literal("workspace-write", "danger-full-access").annotations({
      description: "Only after the sandbox refused this call: the wider mode to ask the person for."
    })
  ),
  add_dir: optional(
    word("To write outside the workspace and stay in the sandbox: the one folder to ask the person for.")
  ),
  justification: optional(text("With any of these requests: one sentence that tells the person why."))
}

type Escalating = Schema.Struct.Type<typeof escalation> & { readonly git_write?: boolean }

export const escalationOf = (args: Escalating): Escalation | undefined => {
  const { sandbox_permissions: mode, add_dir: folder, git_write: git, justification = "" } = args
  if (mode === "danger-full-access" || (folder === undefined && git !== true)) return mode && { mode, justification }
  return { mode: "workspace-write", justification, ...(git && { git }), ...(folder !== undefined && { folder }) }
}

const bothOrNeither = (args: Escalating): true | string =>
  (escalationOf(args) === undefined) === ((args.justification ?? "").trim() === "") ||
  "give both a request, such as sandbox_permissions or add_dir, and a justification that is not blank, or neither"

const filePath = word("Absolute, or relative to the workspace.")

export const BashArguments = Schema.Struct({
  command: word("The command line."),
  description: optional(text("What it does, in a few words, for the person.")),
  timeoutMs: optional(count("Milliseconds before the command is ended.")),
  workdir: optional(word("The folder to run in. Default: the workspace.")),
  run_in_background: optional(flag("Return a job id at once. No timeout applies.")),
  git_write: optional(
    flag("Only after the sandbox refused a write to git, as from a script: ask the person to open it.")
  ),
  ...escalation
}).pipe(Schema.filter(bothOrNeither))
export type BashArguments = typeof BashArguments.Type

/** A command that fails or times out has a value too, with `isError` set on its outcome. */
export const BashValue = Schema.Struct({
  /** Long output keeps its head and tail. */
  stdout: Schema.String,
  stderr: Schema.String,
  /** Null if a signal ended the command, or if it runs on as a job. */
  exitCode: Schema.NullOr(Schema.Number),
  signal: Schema.NullOr(Schema.String),
  timedOut: Schema.Boolean,
  jobId: Schema.optional(Schema.String),
  /** Where a shell that stays open is now. */
  cwd: Schema.optional(Schema.String)
})
export type BashValue = typeof BashValue.Type

export const ReadArguments = Schema.Struct({
  file_path: filePath,
  offset: optional(count("The first line to show, counting from 1.")),
  limit: optional(count("How many lines to show."))
})
export type ReadArguments = typeof ReadArguments.Type

export const ReadValue = Schema.Union(
  Schema.Struct({
    type: Schema.Literal("text"),
    path: Schema.String,
    /** The lines shown, with no numbers, joined by line feeds. */
    content: Schema.String,
    startLine: Schema.Number,
    numLines: Schema.Number,
    totalLines: Schema.Number
  }),
  Schema.Struct({ type: Schema.Literal("image"), path: Schema.String, attachment: AttachmentRef })
)
export type ReadValue = typeof ReadValue.Type

/** One hunk of a unified diff. Each line starts with a space, `+`, `-` or a backslash. */
export const Hunk = Schema.Struct({
  oldStart: Schema.Number,
  oldLines: Schema.Number,
  newStart: Schema.Number,
  newLines: Schema.Number,
  lines: Schema.Array(Schema.String)
})
export type Hunk = typeof Hunk.Type

export const WriteArguments = Schema.Struct({
  file_path: filePath,
  content: text("The whole content of the file."),
  ...escalation
}).pipe(Schema.filter(bothOrNeither))
export type WriteArguments = typeof WriteArguments.Type

export const WriteValue = Schema.Struct({
  path: Schema.String,
  /** Null for a new file. */
  before: Schema.NullOr(Schema.String),
  after: Schema.String,
  hunks: Schema.Array(Hunk)
})
export type WriteValue = typeof WriteValue.Type

export const EditArguments = Schema.Struct({
  file_path: filePath,
  old_string: text("The exact text to replace, without line numbers."),
  new_string: text("The text to put in its place."),
  replace_all: optional(flag("Replace every match. Otherwise there must be exactly one.")),
  ...escalation
}).pipe(Schema.filter(bothOrNeither))
export type EditArguments = typeof EditArguments.Type

export const EditValue = Schema.Struct({ ...WriteValue.fields, replacements: Schema.Number })
export type EditValue = typeof EditValue.Type

export const GlobArguments = Schema.Struct({
  pattern: word("A glob, such as src/**/*.ts. One with no slash matches at any depth."),
  path: optional(word("The folder to search. Default: the workspace."))
})
export type GlobArguments = typeof GlobArguments.Type

export const GlobValue = Schema.Struct({
  /** Newest first. Relative to the workspace, if inside it. */
  files: Schema.Array(Schema.String),
  truncated: Schema.Boolean
})
export type GlobValue = typeof GlobValue.Type

export const GrepArguments = Schema.Struct({
  pattern: word("A regular expression in ripgrep's syntax."),
  path: optional(word("The file or folder to search. Default: the workspace.")),
  include: optional(word("Search only files that match this glob, such as *.{ts,tsx}.")),
  type: optional(word("Search only this ripgrep file type, such as js or py.")),
  ignore_case: optional(flag("Match either case.")),
  multiline: optional(flag("Let a match span lines, and . match a line break.")),
  output_mode: optional(
    Schema.Literal("content", "files_with_matches", "count").annotations({
      description: "Matching lines (the default), only the files, or each file's number of matching lines."
    })
  ),
  context: optional(amount("Lines to show around each match.")),
  before: optional(amount("Lines to show before each match.")),
  after: optional(amount("Lines to show after each match.")),
  limit: optional(count("The most lines of results to show.")),
  offset: optional(amount("Lines of results to skip."))
})
export type GrepArguments = typeof GrepArguments.Type

export const GrepValue = Schema.Struct({
  /** `path` is relative to the workspace, if inside it. */
  matches: Schema.Array(Schema.Struct({ path: Schema.String, line: Schema.Number, text: Schema.String })),
  /** In the modes `files_with_matches` and `count`, where `matches` is empty. Only `count` gives counts. */
  files: Schema.optional(Schema.Array(Schema.Struct({ path: Schema.String, count: Schema.optional(Schema.Number) }))),
  truncated: Schema.Boolean
})
export type GrepValue = typeof GrepValue.Type

export const EditorArguments = Schema.Struct({
  command: Schema.Literal("view", "create", "str_replace", "insert"),
  path: filePath,
  file_text: optional(text("For create: the content.")),
  old_str: optional(text("For str_replace: the exact text to replace. It must occur once.")),
  new_str: optional(text("For str_replace and insert: the new text.")),
  insert_line: optional(integer.annotations({ description: "For insert: the line to insert after. 0 is the top." })),
  view_range: optional(
    Schema.Array(integer).annotations({ description: "For view: [first, last] line. -1 as last means the end." })
  )
})
export type EditorArguments = typeof EditorArguments.Type

export const JobOutputArguments = Schema.Struct({
  job_id: word("The job's id."),
  wait: optional(flag("Wait for the job to end first.")),
  timeout_ms: optional(count("Wait, for at most this long. The job runs on afterwards."))
})
export type JobOutputArguments = typeof JobOutputArguments.Type

export const JobKillArguments = Schema.Struct({ job_id: word("The job's id."), reason: optional(text("Why.")) })
export type JobKillArguments = typeof JobKillArguments.Type
