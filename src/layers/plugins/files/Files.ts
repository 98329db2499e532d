import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Attachments } from "../../../services/Attachments.js"
import {
  EditArguments,
  escalationOf,
  ReadArguments,
  type ReadValue,
  WriteArguments
} from "../../../services/BuiltInTools.js"
import type { Subject } from "../../../services/Permissions.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import * as Tool from "../../../services/Tool.js"
import { countOr } from "../../shared/config/countOr.js"
import { imageTypeOf } from "../../shared/files/imageType.js"
import { outputBudget } from "../../shared/text/TextWindow.js"
import { locateToRead } from "../../shared/files/access.js"
import {
  applyChange,
  type FileChange,
  defaultMaxBytes,
  mayShow,
  oncePerCall,
  previewChange,
  renderChange
} from "./change.js"
import { openFile } from "./openFile.js"
import { changedLines, numbered, readLines } from "./lines.js"
import { replace } from "./replace.js"
import type { Seen } from "./seen.js"
import { editNames, readNames, writeNames } from "../../shared/tools/otherNames.js"

const Config = Schema.Struct({
  readLimit: countOr(2_000),
  readMaxLineLength: countOr(2_000),
  readMaxBytes: countOr(51_200),
  editMaxBytes: countOr(defaultMaxBytes),
  writeGuard: Schema.optionalWith(Schema.Literal("off", "changed", "unread"), { default: () => "changed" })
})
type Config = typeof Config.Type

const subject = ({ file_path }: { readonly file_path: string }): Subject => ({ kind: "path", path: file_path })

type Read = ReadValue & { readonly seen?: Seen }

const read = Effect.fnUntraced(function* (config: Config, { file_path, offset = 1, limit }: ReadArguments) {
  const { limits } = yield* Settings
  const place = yield* locateToRead(file_path)
  const file = yield* openFile(place)
  if (imageTypeOf(yield* file.start(12)) !== undefined) {
    if (file.size > limits.imageBytes) {
      const message = `${place.name} has ${file.size} bytes, and the limit for an image (imageBytes) is ${limits.imageBytes}.`
      return yield* new Tool.ToolError({ code: "IMAGE_TOO_LARGE", message })
    }
    const bytes = yield* file.bytes
    const attachment = yield* (yield* Attachments).save({ bytes, name: path.basename(place.path) })
    return { type: "image", path: place.path, attachment } satisfies ReadValue
  }
  const { lines, total, seen } = yield* readLines(place, file.content, {
    first: offset,
    maxLines: Math.min(limit ?? Infinity, config.readLimit),
    maxLineLength: config.readMaxLineLength,
    maxBytes: Math.min(config.readMaxBytes, outputBudget(limits))
  })
  return {
    type: "text",
    path: place.path,
    content: lines.join("\n"),
    startLine: offset,
    numLines: lines.length,
    totalLines: total,
    seen
  } satisfies Read
})

const renderRead = (value: Read): Tool.Rendered => {
  if (value.type === "text") {
    const lines = { lines: value.content.split("\n"), total: value.totalLines }
    return {
      content: numbered(lines, value.startLine, (next) => `Read on with offset ${next}.`),
      meta: { seen: value.seen }
    }
  }
  const { attachment } = value
  const text = `${value.path} (${attachment.mediaType}, ${attachment.bytes} bytes)`
  return {
    content: [
      { type: "text", text },
      { type: "image", attachment }
    ]
  }
}

const register = Effect.fnUntraced(function* (config: Config) {
  const common = { escalates: true, maxBytes: config.editMaxBytes }
  const writing = oncePerCall(({ file_path, content }: WriteArguments): FileChange<{ readonly after: string }> => ({
    ...common,
    path: file_path,
    kind: "overwrite",
    guard: config.writeGuard,
    make: () => Either.right({ after: content })
  }))
  const editing = oncePerCall(
    (args: EditArguments): FileChange<{ readonly after: string; readonly replacements: number }> => ({
      ...common,
      path: args.file_path,
      kind: "edit",
      make: (before, name) =>
        replace(before, {
          old: args.old_string,
          new: args.new_string,
          all: args.replace_all ?? false,
          name,
          argument: "old_string"
        })
    })
  )

  yield* Registry.tool(
    Tool.make("read", {
      otherNames: readNames,
      description:
        `Read a text file, up to ${config.readLimit} lines at a time, or look at a PNG, JPEG, GIF or WebP image. ` +
        "Each line comes after its number and a tab, which are not part of the file.",
      parameters: ReadArguments,
      access: "read",
      concurrencySafe: true,
      subject,
      preview: ({ file_path }) => Effect.succeed({ kind: "text", text: file_path }),
      display: ({ file_path }) => ({ kind: "read", title: file_path, paths: [file_path] }),
      execute: (args) => read(config, args),
      render: renderRead
    })
  )
  yield* Registry.tool(
    Tool.make("write", {
      otherNames: writeNames,
      description:
        "Create a file, with any missing folders, or replace all of one that you have read. To change a part, use edit.",
      parameters: WriteArguments,
      access: "confined",
      subject,
      escalation: escalationOf,
      preview: (args) => previewChange(writing(args), { old: "", new: args.content }),
      display: ({ file_path }) => ({ kind: "edit", title: file_path, paths: [file_path] }),
      execute: (args) => applyChange(writing(args)),
      render: (changed, { content }) => {
        const kept = changed.after === content ? "" : " It keeps the line ends, and any BOM, that it had."
        return renderChange(changed, `${changed.before === null ? "Created" : "Replaced"} ${changed.name}.${kept}`)
      }
    })
  )
  yield* Registry.tool(
    Tool.make("edit", {
      otherNames: editNames,
      description:
        "Replace exact text in a file. Read the file first, and copy old_string with its indentation and enough " +
        "lines around it to occur only once.",
      parameters: EditArguments,
      access: "confined",
      subject,
      escalation: escalationOf,
      preview: (args) => previewChange(editing(args), { old: args.old_string, new: args.new_string }),
      display: ({ file_path }) => ({ kind: "edit", title: file_path, paths: [file_path] }),
      execute: (args) =>
        Effect.zipWith(applyChange(editing(args)), mayShow(args.file_path), (changed, isShown) => ({
          ...changed,
          isShown
        })),
      render: (changed) =>
        renderChange(
          changed,
          `Edited ${changed.name}${changed.replacements > 1 ? ` in ${changed.replacements} places` : ""}.`,
          changed.isShown ? changedLines(changed.hunks) : []
        )
    })
  )
})

/** The `tool-fs` row: `read`, `write` and `edit`. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Shell | Settings | Attachments> =
  Plugin.make({ name: "tool-fs", config: Config, standing: (config) => Layer.scopedDiscard(register(config)) })
