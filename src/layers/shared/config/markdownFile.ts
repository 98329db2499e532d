import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ConfigError } from "../../../services/ConfigError.js"
import type { JsonObject } from "../../../services/Message.js"
import { readConfigFile } from "./configFile.js"
import type { YamlLimits } from "./yamlFile.js"
import { toText } from "../text/json.js"

export interface MarkdownFile {
  readonly frontmatter: JsonObject
  readonly body: string
}

const opening = /^\s*---[ \t]*\n/
const closing = /^(?:---|\.\.\.)[ \t]*(?:\n|$)/m

/** A top-level key with its value, which runs on over indented lines and the items of a list. */
const entry = /^([\w-]+)[ \t]*:(.*(?:\n+[ \t-].*)*)$/gm

const proseKeys = ["description", "argument-hint", "when_to_use"]
const globKeys = ["paths", "tools"]

const quoted = /^("(?:[^"\\]|\\[^])*"|'(?:[^']|'')*')([ \t]+#.*)?$/
const block = /^[|>][+\d-]*([ \t]+#.*)?[ \t]*\n/
const strayColon = /^[ \t]*[^\s"'[{|>&*!#](?:(?! #).)*:(?:[ \t]|$)/

/** A glob such as `*.ts` is text too, though YAML reads it as an alias or a map. */
const bareGlob = /^([ \t]*(?:-[ \t]+)?)([*{].*?)[ \t]*$/gm

const quoteGlobs = (value: string): string =>
  value.replace(bareGlob, (_, lead: string, glob: string) => lead + JSON.stringify(glob))

/** People write prose here, not YAML: a colon, a `#` or brackets in it are text. Lines keep their numbers. */
const quoteProse = (header: string): string =>
  header.replace(entry, (_, key: string, rest: string) => {
    if (globKeys.includes(key)) return `${key}: ${quoteGlobs(rest)}`
    const value = rest.trim()
    const isProse = proseKeys.includes(key) ? !quoted.test(value) && !block.test(value) : strayColon.test(rest)
    if (!isProse) return `${key}: ${rest}`
    return `${key}: ${JSON.stringify(value.replace(/\s+/g, " "))}${rest.replace(/[^\n]/g, "")}`
  })

export const parseMarkdown = (
  source: string,
  file: string,
  limits: YamlLimits
): Effect.Effect<MarkdownFile, ConfigError> =>
  Effect.gen(function* () {
    const text = source.replace(/\r\n?/g, "\n")
    const start = opening.exec(text)?.[0]
    if (start === undefined) return { frontmatter: {}, body: text.trim() }
    const rest = text.slice(start.length)
    const end = closing.exec(rest)
    if (end === null) return yield* new ConfigError({ file, problem: 'The frontmatter has no closing "---" line.' })

    const { parseYaml } = yield* Effect.promise(() => import("./yamlFile.js"))
    const header = start.replace(/[^\n]/g, "") + quoteProse(rest.slice(0, end.index))
    const document = yield* parseYaml(header, file, limits)
    const frontmatter = document.value ?? {}
    if (!Predicate.isRecord(frontmatter)) return yield* document.errorAt([], 'Expected lines such as "name: review".')
    return { frontmatter, body: rest.slice(end.index + end[0].length).trim() }
  })

export const readMarkdown = (file: string, limits: YamlLimits): Effect.Effect<MarkdownFile, ConfigError> =>
  Effect.flatMap(readConfigFile(file, limits.configFileBytes), (text) =>
    text === undefined
      ? new ConfigError({ file, problem: "There is no such file." })
      : parseMarkdown(text, file, limits)
  )

export const textField = ({ frontmatter }: MarkdownFile, key: string): string | undefined => {
  const value = frontmatter[key]
  return typeof value === "string" || typeof value === "number" ? String(value).trim() || undefined : undefined
}

/** YAML 1.2 reads `yes` and `"true"` as text, and people mean a flag. */
export const flagField = ({ frontmatter }: MarkdownFile, key: string): boolean | undefined => {
  const word = toText(frontmatter[key]).toLowerCase()
  return ["true", "yes", "on"].includes(word) ? true : ["false", "no", "off"].includes(word) ? false : undefined
}

/** A list, or text with `separators` between the items. One inside brackets or parentheses is part of its item. */
export const listField = (
  { frontmatter }: Pick<MarkdownFile, "frontmatter">,
  key: string,
  separators: string = ", \t\n"
): Array<string> | undefined => {
  const value = frontmatter[key]
  if (Predicate.isNullable(value)) return undefined
  const items = [""]
  let depth = 0
  for (const character of [value].flat().map(toText).join(",")) {
    if ("({[".includes(character)) depth++
    if (")}]".includes(character)) depth--
    if (depth <= 0 && separators.includes(character)) items.push("")
    else items[items.length - 1] += character
  }
  return items.map((item) => item.trim()).filter((item) => item !== "")
}
