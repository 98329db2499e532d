// The pages of `--help`, which the build writes out. Those of `@effect/cli` are long, and coloured even when piped.
import { type FlagOutline, type CliOutline, walk } from "./outline.js"

const width = 80
const column = 28

const wrap = (text: string, columns: number): Array<string> =>
  text.match(new RegExp(`\\S.{0,${columns - 1}}(?=\\s|$)|\\S+`, "g")) ?? []

const entry = (term: string, description: string): string => {
  const indent = `\n${" ".repeat(column)}`
  const start = term.length + 4 > column ? `  ${term}${indent}` : `  ${term}`.padEnd(column)
  return start + wrap(description, width - column).join(indent)
}

const section = (title: string, entries: ReadonlyArray<string>): Array<string> =>
  entries.length === 0 ? [] : [`${title}:\n${entries.join("\n")}`]

const options = (flags: ReadonlyArray<FlagOutline> = []): Array<string> =>
  section(
    "Options",
    flags.map(({ name, placeholder, repeats, description }) =>
      entry(`--${name}${placeholder ? ` ${placeholder}` : ""}${repeats ? "..." : ""}`, description)
    )
  )

const argumentsOf = (target: CliOutline): string =>
  "commands" in target
    ? ""
    : [...target.arguments, ...(target.rest ? [`[${target.rest}]`] : [])]
        .map((name) => ` ${name.toUpperCase()}`)
        .join("")

const helpFor = (path: string, target: CliOutline): string => {
  const summary = wrap(target.summary, width).join("\n")
  if (!("commands" in target)) {
    return [summary, `Usage: ${path} [options]${argumentsOf(target)}`, ...options(target.flags)].join("\n\n")
  }
  const { commands, fallback } = target
  return [
    summary,
    ...section("Usage", [
      ...(fallback ? [entry(`${path} [options]`, fallback.summary)] : []),
      entry(`${path} COMMAND`, "Add --help to see its options.")
    ]),
    ...section(
      "Commands",
      commands.map((each) => entry(`${each.name}${argumentsOf(each)}`, each.summary))
    ),
    ...options(fallback?.flags)
  ].join("\n\n")
}

/** Each page, under the words that name its command. */
export const helpPages = (root: CliOutline): Record<string, string> =>
  Object.fromEntries(walk(root).map(([path, target]) => [path, helpFor(path, target)]))
