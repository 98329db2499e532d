import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { EditorArguments } from "../../../services/BuiltInTools.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import * as Tool from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { countOr } from "../../shared/config/countOr.js"
import { currentWorkspace, kindAt } from "../../shared/files/workspace.js"
import { TextWindow } from "../../shared/text/TextWindow.js"
import { runToEnd } from "../../shared/process/commands.js"
import { locateToShow, type Place } from "../../shared/files/access.js"
import { applyChange, type FileChange, type Changed, defaultMaxBytes, previewChange, renderChange } from "./change.js"
import { openFile } from "./openFile.js"
import { numbered, readLines } from "./lines.js"
import { insert, replace } from "./replace.js"
import type { Seen } from "./seen.js"
import { editorNames } from "../../shared/tools/otherNames.js"

const defaultDescription =
  "View, create and change files. view shows a file with line numbers, or a folder two levels deep. create makes a " +
  "new file. str_replace replaces text that occurs exactly once. insert adds lines after insert_line."

const Config = Schema.Struct({
  maxOutputChars: countOr(16_000),
  description: Schema.optionalWith(Schema.String, { default: () => defaultDescription })
})

const invalid = (message: string): Tool.ToolError => new Tool.ToolError({ code: "INVALID_ARGS", message })

/** Listed by a confined command, so that it shows what the shell sees. */
const viewFolder = Effect.fnUntraced(function* ({ path }: Place, maxBytes: number) {
  const confinement = yield* (yield* ToolCall).confinement
  const skipped = ["(", "-name", ".*", "-o", "-name", "node_modules", "-o", "-name", "__pycache__", ")", "-prune"]
  const child = yield* (yield* currentWorkspace).spawn({
    argv: ["find", path, "-mindepth", "1", "-maxdepth", "2", ...skipped, "-o", "-print"],
    cwd: path,
    confinement
  })
  const listing = new TextWindow(maxBytes)
  const add = (text: string): void => listing.add(text)
  yield* runToEnd(child, { stdout: add, stderr: add })
  const lines = listing.text().trimEnd().split("\n")
  return (listing.bytes > maxBytes ? lines : lines.sort()).join("\n") || "(empty folder)"
})

const view = Effect.fnUntraced(function* (
  args: EditorArguments,
  maxBytes: number,
  viewed: WeakMap<EditorArguments, Seen>
) {
  const { path, view_range: range = [1, -1] } = args
  const place = yield* locateToShow(path)
  if ((yield* kindAt(place)) === "folder") return yield* viewFolder(place, maxBytes)
  const [first = 0, last = 0] = range
  if (range.length !== 2 || first < 1 || (last < first && last !== -1)) {
    return yield* invalid("view_range must be [first, last], counting from 1. -1 as last means the end.")
  }
  const maxLines = last === -1 ? Infinity : last - first + 1
  const lines = yield* readLines(place, (yield* openFile(place)).content, {
    first,
    maxLines,
    maxLineLength: maxBytes,
    maxBytes
  })
  viewed.set(args, lines.seen)
  return numbered(lines, first, (next) => `View on with view_range [${next}, -1].`)
}, Effect.scoped)

const takenBy: Readonly<Record<EditorArguments["command"], ReadonlyArray<string>>> = {
  view: ["view_range"],
  create: ["file_text"],
  str_replace: ["old_str", "new_str"],
  insert: ["insert_line", "new_str"]
}

/** Some models fill every argument, with an empty value for those that they do not mean. */
const usesAll = ({ command, path: _path, ...rest }: EditorArguments): true | string => {
  const isEmpty = (value: unknown): boolean => !value || (Array.isArray(value) && value.length === 0)
  const [unused] =
    Object.entries(rest).find(([name, value]) => !isEmpty(value) && !takenBy[command].includes(name)) ?? []
  return unused === undefined || `${command} does not take ${unused}. It takes ${takenBy[command].join(" and ")}.`
}

const changeOf = (args: EditorArguments): Either.Either<FileChange<{ readonly after: string }>, Tool.ToolError> => {
  const { command, path, file_text: content, old_str: old, new_str: text, insert_line: line } = args
  const common = { path, kind: "edit", escalates: false, maxBytes: defaultMaxBytes } as const
  if (command === "create") {
    return content === undefined
      ? Either.left(invalid("create needs file_text."))
      : Either.right({ ...common, kind: "create", make: () => Either.right({ after: content }) })
  }
  if (command === "insert") {
    return line === undefined || text === undefined
      ? Either.left(invalid("insert needs insert_line and new_str."))
      : Either.right({ ...common, make: (before) => insert(before, line, text) })
  }
  if (old === undefined) return Either.left(invalid("str_replace needs old_str."))
  const make = (before: string, name: string): ReturnType<typeof replace> =>
    replace(before, { old, new: text ?? "", all: undefined, name, argument: "old_str" })
  return Either.right({ ...common, make })
}

const register = ({
  description,
  maxOutputChars
}: typeof Config.Type): Effect.Effect<void, unknown, Registry | Shell | Settings | Scope.Scope> => {
  // `view` returns only text, so this map, keyed by the call's arguments, tells `render` which content was seen.
  const viewed = new WeakMap<EditorArguments, Seen>()
  return Registry.tool(
    Tool.make("str_replace_editor", {
      otherNames: editorNames,
      description,
      parameters: EditorArguments.pipe(Schema.filter(usesAll)),
      access: "confined",
      subject: ({ path }) => ({ kind: "path", path }),
      preview: (args) =>
        args.command === "view"
          ? Effect.succeed({ kind: "text", text: `view ${args.path}` })
          : Effect.flatMap(changeOf(args), (change) => previewChange(change, { old: "", new: "" })),
      display: ({ command, path }) => ({
        kind: command === "view" ? "read" : "edit",
        title: `${command} ${path}`,
        paths: [path]
      }),
      execute: Effect.fnUntraced(function* (args: EditorArguments) {
        return args.command === "view"
          ? yield* view(args, maxOutputChars, viewed)
          : yield* applyChange(yield* changeOf(args))
      }),
      render: (value: string | Changed<unknown>, args) =>
        typeof value === "string"
          ? { content: value, ...(viewed.has(args) && { meta: { seen: viewed.get(args) } }) }
          : renderChange(value, `${value.before === null ? "Created" : "Edited"} ${value.name}.`)
    })
  )
}

/** The `tool-str-replace-editor` row. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Shell | Settings> = Plugin.make({
  name: "tool-str-replace-editor",
  config: Config,
  standing: (config) => Layer.scopedDiscard(register(config))
})
