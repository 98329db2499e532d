/** Argument names that models try on the built-in tools. Claude Code's are renamed; other guesses get a correction. */
import type { Alias, OtherNames } from "../../../services/argumentNames.js"

/** For an option that asks for what the tool does anyway. */
const already =
  (...values: ReadonlyArray<unknown>): Alias =>
  (value) =>
    values.includes(value) ? {} : undefined

/** For an argument that only describes the call. It is dropped, but stays in the log with the original call. */
const caption: Alias = () => ({})

const use = (right: string, ...wrong: ReadonlyArray<string>): Record<string, string> =>
  Object.fromEntries(wrong.map((name) => [name, `Use ${right}.`]))

const folderNames = ["cwd", "dir", "directory", "folder", "working_directory", "working_dir"]
const commandAdvice = use("command", "cmd", "script")
const fileAdvice = use("file_path", "path", "file", "filePath", "filename", "target_file")

export const bashNames: OtherNames = {
  aliases: {
    timeout: "timeoutMs",
    dangerouslyDisableSandbox: (value, { description, justification }) =>
      value === true
        ? {
            sandbox_permissions: "danger-full-access",
            justification: justification ?? description ?? "No reason was given."
          }
        : value === false
          ? {}
          : undefined
  },
  advice: {
    ...commandAdvice,
    ...use("workdir", "path", ...folderNames),
    ...use("timeoutMs", "timeout_ms"),
    ...use("run_in_background", "background", "is_background"),
    env: "Set variables in the command: NAME=value program."
  }
}

export const persistentBashNames: OtherNames = {
  aliases: { description: caption, run_in_background: already(false), dangerouslyDisableSandbox: already(false) },
  advice: {
    ...commandAdvice,
    ...use("cd in the command", "workdir", "path", ...folderNames),
    ...use("the timeout program in the command", "timeout", "timeoutMs", "timeout_ms"),
    run_in_background: "End the command with &."
  }
}

export const readNames: OtherNames = {
  advice: { ...fileAdvice, ...use("offset and limit", "start_line", "end_line", "line", "lines", "view_range") }
}

export const writeNames: OtherNames = {
  advice: {
    ...fileAdvice,
    ...use("content", "contents", "text", "file_text"),
    append: "write replaces the whole file. Add to one with edit."
  }
}

export const editNames: OtherNames = {
  advice: {
    ...fileAdvice,
    ...use("old_string", "old_str", "oldString", "old_text", "oldText"),
    ...use("new_string", "new_str", "newString", "new_text", "newText"),
    ...use("replace_all", "replaceAll"),
    edits: "Make one call for each change."
  }
}

export const editorNames: OtherNames = {
  aliases: { file_path: "path", old_string: "old_str", new_string: "new_str", insert_text: "new_str" },
  advice: use("file_text", "content")
}

export const globNames: OtherNames = { advice: { ...use("pattern", "glob"), ...use("path", ...folderNames) } }

export const grepNames: OtherNames = {
  aliases: {
    glob: "include",
    "-i": "ignore_case",
    "-A": "after",
    "-B": "before",
    "-C": "context",
    "-n": already(true),
    head_limit: (limit) => (limit === 0 ? {} : { limit })
  },
  advice: {
    ...use("pattern", "query", "regex"),
    ...use("path", "file_path", ...folderNames),
    ...use("ignore_case", "case_insensitive", "case_sensitive", "ignoreCase", "i"),
    ...use("output_mode", "-l", "-c", "count", "files_only"),
    exclude: "Use include, with a ! before the glob.",
    "-n": "Lines are always numbered."
  }
}

export const jobNames: OtherNames = {
  aliases: { task_id: "job_id", bash_id: "job_id", shell_id: "job_id", block: "wait", timeout: "timeout_ms" },
  advice: { ...use("job_id", "id", "jobId"), ...use("timeout_ms", "timeoutMs") }
}

export const todoNames: OtherNames = { aliases: { "todos.activeForm": caption } }

/** Claude Code's questions have no id: their text names them in the result. */
export const questionNames: OtherNames = {
  aliases: { "questions.multiSelect": (value, { id, question }) => ({ multi_select: value, id: id ?? question }) }
}

export const skillNames: OtherNames = { aliases: { skill: "name", command: "name", args: already("") } }

export const subagentNames: OtherNames = {
  aliases: { subagent_type: already("general-purpose"), run_in_background: already(false) },
  advice: { subagent_type: "A fork has no type. Leave it out, or use subagent." }
}
