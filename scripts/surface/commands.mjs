// The CLI's commands are read from the same declarations that the parser uses.
import * as path from "node:path"
import { pathToFileURL } from "node:url"

const describeFlag = ({ name, placeholder, choices, range, repeats }) => {
  const value = choices?.join("|") ?? (range ? `${range.min}..${range.max ?? Infinity}` : placeholder)
  return `  --${name}${value === undefined ? "" : ` ${value}`}${repeats ? " (repeats)" : ""}`
}

const describeCommand = (words, { flags, arguments: required, rest }) => [
  [...words, ...required.map((name) => name.toUpperCase()), ...(rest ? [`[${rest.toUpperCase()}…]`] : [])].join(" "),
  ...flags.map(describeFlag).sort()
]

const describe = (words, node) =>
  node.commands === undefined
    ? describeCommand(words, node)
    : [
        ...(node.fallback ? describeCommand(words, node.fallback) : []),
        ...node.commands.flatMap((child) => describe([...words, child.name], child))
      ]

/** A line for each command, and beneath it one for each flag. */
export const readCommands = async (projectRoot) => {
  const load = (file) => import(pathToFileURL(path.join(projectRoot, "dist/programs/cli", file)).href)
  const [{ root, fallback }, { outlineOf }] = await Promise.all([load("root.js"), load("parsing/outline.js")])
  const outline = outlineOf(root, fallback)
  return describe([outline.name], outline)
}
