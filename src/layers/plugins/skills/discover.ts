import * as path from "node:path"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Limits } from "../../../services/Limits.js"
import { oneLine } from "../../shared/text/clip.js"
import { markdownUnder } from "../../shared/config/markdownTree.js"
import { flagField, type MarkdownFile, readMarkdown, textField } from "../../shared/config/markdownFile.js"
import { inlineScriptsOf } from "./inlineShell.js"
import type { Shelf } from "./shelves.js"

/** A skill, a command or an agent, without its body. */
export interface SkillEntry {
  readonly shelf: Shelf
  readonly file: string
  /** For an entry from a plugin, this starts with the plugin's name and a colon. */
  readonly name: string
  /**
   * Other names: the name with its dots kept and, in a plugin, the name from its path. Any entry's `name` beats them.
   */
  readonly aliases: ReadonlyArray<string>
  readonly description: string
  readonly hint: string | undefined
  readonly forModel: boolean
  readonly forPerson: boolean
  readonly hasHooks: boolean
  readonly hasInlineShell: boolean
}

/** Keeps only the first entry of each name. */
export const unshadowed = (entries: ReadonlyArray<SkillEntry>): Array<SkillEntry> =>
  Object.values(Arr.groupBy(entries, ({ name }) => `/${name}`)).map(([first]) => first)

/** The names of a plugin's entry, without the plugin's prefix. */
const shortNames = ({ shelf, name, aliases }: SkillEntry): Array<string> =>
  shelf.plugin === undefined ? [] : [name, ...aliases].map((each) => each.slice(each.indexOf(":") + 1))

/** The entry for each alias and short name, except names that are some entry's own. */
export const otherNames = (entries: ReadonlyArray<SkillEntry>): Map<string, SkillEntry> => {
  const names = new Map<string, SkillEntry>()
  for (const namesFor of [({ aliases }: SkillEntry) => aliases, shortNames]) {
    for (const entry of entries) for (const name of namesFor(entry)) if (!names.has(name)) names.set(name, entry)
  }
  for (const { name } of entries) names.delete(name)
  return names
}

export interface SkillDiscovery {
  /** In the order of their shelves. Names may repeat. */
  readonly entries: ReadonlyArray<SkillEntry>
  readonly warnings: ReadonlyArray<string>
}

const maxDescription = 1_024

const filesOn = ({ kind, path: top, guard }: Shelf, warnings: Array<string>): Array<string> =>
  markdownUnder(top, guard, warnings, kind === "skills" ? "skill.md" : undefined)

const toName = (text: string, unwanted = /[^\p{L}\p{N}_:-]+/gu): string =>
  oneLine(text, 64).normalize().toLowerCase().replace(unwanted, "-")

/** The name that it is listed under, then the others that it answers to. */
const namesOf = (shelf: Shelf, file: string, markdown: MarkdownFile): [string, ...Array<string>] => {
  const byPath = {
    skills: path.basename(path.dirname(file)),
    agents: path.basename(file).slice(0, -".md".length),
    commands: (path.relative(shelf.path, file) || path.basename(file)).slice(0, -".md".length).replaceAll(path.sep, ":")
  }[shelf.kind]
  const own = shelf.kind === "commands" ? byPath : (textField(markdown, "name") ?? byPath)
  const prefix = shelf.plugin === undefined ? "" : `${toName(shelf.plugin.name)}:`
  const prefixed = (name: string): string => (name.startsWith(prefix) ? name : prefix + name)
  const name = prefixed(toName(own))
  const others = [toName(own, /[^\p{L}\p{N}_:.-]+/gu), ...(shelf.plugin === undefined ? [] : [toName(byPath)])]
  return [name, ...new Set(others.map(prefixed).filter((other) => other !== name))]
}

const entryOf = (shelf: Shelf, file: string, markdown: MarkdownFile): SkillEntry => {
  const firstLine = /^[#\s]*(.*)/.exec(markdown.body)?.[1]
  const description = [textField(markdown, "description") ?? firstLine, textField(markdown, "when_to_use")].join(" ")
  const [name, ...aliases] = namesOf(shelf, file, markdown)
  return {
    shelf,
    file,
    name,
    aliases,
    description: oneLine(description, maxDescription),
    hint: textField(markdown, "argument-hint"),
    forModel: shelf.kind === "skills" && flagField(markdown, "disable-model-invocation") !== true,
    forPerson: shelf.kind !== "agents" && flagField(markdown, "user-invocable") !== false,
    hasHooks: "hooks" in markdown.frontmatter,
    hasInlineShell: shelf.kind !== "agents" && inlineScriptsOf(markdown).length > 0
  }
}

/** A file that cannot be read is a warning, and hides no other. */
export const discover = (shelves: ReadonlyArray<Shelf>, limits: Limits): Effect.Effect<SkillDiscovery> =>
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
