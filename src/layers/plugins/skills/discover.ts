import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { Limits } from "../../../services/Limits.js"
import { oneLine } from "../../shared/text/clip.js"
import { entriesOf, realPathOf, statOf } from "../../shared/files/fileTree.js"
import { flagField, type MarkdownFile, readMarkdown, textField } from "./markdownFile.js"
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

const maxVisits = 2_000
const maxDescription = 1_024

const isSkillFile = (name: string): boolean => name.toLowerCase() === "skill.md"
const isCommandFile = (name: string): boolean => /\.md$/i.test(name) && !/^readme\.md$/i.test(name)

/** Through subfolders and links. A skill's own folders hold its files, not more skills. */
const filesOn = ({ kind, path: top, guard }: Shelf, warnings: Array<string>): Array<string> => {
  const files: Array<string> = []
  const seen = new Set<string>()
  const queue = [top]
  for (const [index, each] of queue.entries()) {
    if (index === maxVisits) {
      warnings.push(`Skipped the rest of ${top}: it has more than ${maxVisits} files and folders.`)
      break
    }
    const stats = statOf(each)
    if (stats === undefined) {
      if (each !== top) warnings.push(`Skipped ${each}: it links to nothing that can be read.`)
      continue
    }
    const isWanted = stats.isDirectory() || (kind === "skills" ? isSkillFile : isCommandFile)(path.basename(each))
    const refusal = isWanted ? guard?.(each) : undefined
    if (refusal !== undefined) warnings.push(`Skipped ${each}: ${refusal}.`)
    if (!isWanted || refusal !== undefined) continue
    if (!stats.isDirectory()) files.push(each)
    else if (!seen.has(realPathOf(each))) {
      seen.add(realPathOf(each))
      const names = entriesOf(each).map(({ name }) => name)
      const skill = kind === "skills" ? names.find(isSkillFile) : undefined
      const inner = skill ? [skill] : names.filter((name) => !name.startsWith(".") && name !== "node_modules")
      for (const name of inner) queue.push(path.join(each, name))
    }
  }
  return files
}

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
