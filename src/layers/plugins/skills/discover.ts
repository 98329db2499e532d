import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { Limits } from "../../../services/Limits.js"
import { oneLine } from "../../shared/text/clip.js"
import { markdownUnder } from "../../shared/config/markdownTree.js"
import { flagField, type MarkdownFile, readMarkdown, textField } from "../../shared/config/markdownFile.js"
import type { Shelf } from "./shelves.js"

/** A skill or a command, without its body. */
export interface Entry {
  readonly shelf: Shelf
  readonly file: string
  /** A plugin's start with `plugin:`. */
  readonly name: string
  readonly description: string
  readonly hint: string | undefined
  readonly forModel: boolean
  readonly forPerson: boolean
  readonly hasHooks: boolean
}

export interface Discovery {
  /** In the order of their shelves. Names may repeat. */
  readonly entries: ReadonlyArray<Entry>
  readonly warnings: ReadonlyArray<string>
}

const maxDescription = 1_024

const filesOn = ({ kind, path: top, guard }: Shelf, warnings: Array<string>): Array<string> =>
  markdownUnder(top, guard, warnings, kind === "skills" ? "skill.md" : undefined)

const toName = (text: string): string =>
  text
    .normalize()
    .trim()
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_:-]+/gu, "-")

const nameOf = (shelf: Shelf, file: string, markdown: MarkdownFile): string => {
  const own =
    shelf.kind === "skills"
      ? (textField(markdown, "name") ?? path.basename(path.dirname(file)))
      : (path.relative(shelf.path, file) || path.basename(file)).slice(0, -".md".length).replaceAll(path.sep, ":")
  const prefix = shelf.plugin === undefined ? "" : `${toName(shelf.plugin.name)}:`
  const name = toName(oneLine(own, 64))
  return name.startsWith(prefix) ? name : prefix + name
}

const entryOf = (shelf: Shelf, file: string, markdown: MarkdownFile): Entry => {
  const firstLine = /^[#\s]*(.*)/.exec(markdown.body)?.[1]
  const description = [textField(markdown, "description") ?? firstLine, textField(markdown, "when_to_use")].join(" ")
  return {
    shelf,
    file,
    name: nameOf(shelf, file, markdown),
    description: oneLine(description, maxDescription),
    hint: textField(markdown, "argument-hint"),
    forModel: shelf.kind === "skills" && flagField(markdown, "disable-model-invocation") !== true,
    forPerson: flagField(markdown, "user-invocable") !== false,
    hasHooks: "hooks" in markdown.frontmatter
  }
}

/** A file that cannot be read is a warning, and hides no other. */
export const discover = (shelves: ReadonlyArray<Shelf>, limits: Limits): Effect.Effect<Discovery> =>
  Effect.gen(function* () {
    const warnings: Array<string> = []
    const files = shelves.flatMap((shelf) => filesOn(shelf, warnings).map((file) => ({ shelf, file })))
    const [faults, entries] = yield* Effect.partition(
      files,
      ({ shelf, file }) => Effect.map(readMarkdown(file, limits), (markdown) => entryOf(shelf, file, markdown)),
      { concurrency: 8 }
    )
    return { entries, warnings: [...warnings, ...faults.map(({ message }) => `Skipped ${message}`)] }
  })
